/* The process's one key vault, which all its keys share. pc_keys_hold() keeps it open. */
#pragma once

#include "keys/client/key.h"

#include <privcall/privcall.h>

/* The constructor that installs the connection's fork handlers has this priority. */
#define PC_CONNECTION_PRIORITY 200

/* The caller has a hold. 0 means no limit. */
uint32_t pc_connection_timeout_ms(void);

/* The caller has a hold. Opens the vault, unless it is open. */
int pc_connection_open(struct pc_failure *failure);

/*
 * For the key service, which has a hold: opens the vault. It and any that replaces it read their
 * wrapping key from `fd`, so that sealed keys outlast the process. The descriptor must stay open.
 */
int pc_connection_open_shared(int fd, struct pc_failure *failure);

/* Changes whenever a vault is opened or closed, and so never while a stub is being called. */
unsigned pc_connection_vault_number(void);

/* Changes in a child that does not get a copy of its parent's own vault. Never 0. */
unsigned pc_connection_copy_number(void);

/* Whether no copy of the vault can be reached. It waits only to replace a lost standby. */
bool pc_connection_is_lost(void);

/* Calls one stub. It must be safe to repeat. */
typedef int pc_stub_call(struct privcall_vault *vault, int64_t *result, void *arguments);

/* Gives 0 if the routine ran. The failure is PC_KEY_LOST if no copy of the vault is left. */
int pc_connection_call(pc_stub_call *call, void *arguments, int64_t *result,
                       struct pc_failure *failure);
/* The same, but opens a vault if there is none yet, or if no copy of it is left. */
int pc_connection_open_and_call(pc_stub_call *call, void *arguments, int64_t *result,
                                struct pc_failure *failure);
