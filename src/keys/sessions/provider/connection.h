/* The process's one session vault. It stays open until the process ends. */
#pragma once

#include "keys/sessions/provider/provider.h"
#include "session_vault.h"

#include <errno.h>

#define PC_VAULT_ID_SIZE 8

extern struct pc_session_vault {
    struct privcall_vault *handle; /* NULL until it is open */
    bool can_repeat;               /* a call that was cut short has changed none of its arguments */
    uint32_t groups;               /* a bit for each of pc_groups that it has */
    /* This is random, and so tells apart the wrapping keys of two runs. */
    unsigned char id[PC_VAULT_ID_SIZE];
} pc_session_vault;

/* Names the back end, before the vault is opened. */
void pc_session_vault_choose(const char *name);
/* Only the first call tries. If that fails, it says why on stderr. */
bool pc_session_vault_open(void);
/* The same, but each failure raises an error with the cause. */
bool pc_session_vault_require(void);

/* Raises the failure of a call, and gives false. */
bool pc_session_vault_fail(int error);

/* Calls a routine, and gives whether it succeeded. A second try reaches the vault's standby. */
#define PC_CALL(routine, result, ...)                                                              \
    __extension__({                                                                                \
        int error_;                                                                                \
        int tries_ = pc_session_vault.can_repeat ? 2 : 1;                                          \
        do                                                                                         \
            error_ = session_vault_##routine(pc_session_vault.handle, result, __VA_ARGS__);        \
        while (error_ == -EOWNERDEAD && --tries_ > 0);                                             \
        error_ == 0 || pc_session_vault_fail(error_);                                              \
    })
