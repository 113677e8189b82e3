/* What a back end does on the vault's side, where one flavour serves two: see
 * backends/vault_main.c. */
#pragma once

#include "vault/dispatch.h"

struct pc_half {
    void (*start)(void); /* runs before every constructor, the user's included */
    void (*run)(void);   /* runs as main, and never returns */
    int (*take_files)(struct pc_call *call, int *fds, size_t count);

    /* These are optional. */
    void (*finish)(void);             /* runs after every atexit handler and destructor */
    void (*note_fork_handlers)(void); /* runs when the user's code calls pthread_atfork() */
};

extern const struct pc_half pc_process_half;
extern const struct pc_half pc_pkey_half;
