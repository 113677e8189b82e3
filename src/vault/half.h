/* The x86-64 flavour carries the vault halves of two back ends, and uses one. */
#ifndef PC_VAULT_HALF_H
#define PC_VAULT_HALF_H

#include "vault/dispatch.h"

struct pc_half {
    void (*start)(void);  /* before every constructor, the user's included */
    void (*run)(void);    /* as main; never returns */
    void (*finish)(void); /* optional: after every atexit handler and destructor */
    int (*take_files)(struct pc_call *call, int *fds, size_t count);
};

extern const struct pc_half pc_process_half;
extern const struct pc_half pc_pkey_half;

/* Starts the half that is in use, unless that is done. */
void pc_start_half(void);

#endif
