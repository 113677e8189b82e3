/* Keeps a standby for a vault with PRIVCALL_RESTART, and replaces a dead vault from it. */
#pragma once

#include "host/vault.h"

/* Whether this process may get a copy of its own from the vault's pool. */
static inline bool pc_vault_has_pool(const struct privcall_vault *vault)
{
    return vault->pool != NULL && vault->is_ours && !vault->is_closed;
}

/* After the lock. */
int pc_standby_start(struct privcall_vault *vault);

/* While a lane or the registry is held: whether pc_standby_repair() may have work. It always may
 * for a pool in a process with threads. */
bool pc_standby_may_be_lost(const struct privcall_vault *vault);

/* Replaces a lost standby. A failure is left for a later call to repair. */
void pc_standby_repair(struct privcall_vault *vault);

/* With the registry locked: replaces whatever is lost, since a process that only forks makes no
 * calls. */
void pc_standby_repair_before_fork(struct privcall_vault *vault);

/* Replaces a dead vault, unless another thread has since `restarts` was read. */
int pc_standby_restart(struct privcall_vault *vault, uint32_t restarts);

/* For a call in a process that has no copy of the vault: gets one from its pool, if it can. */
int pc_standby_get_first_copy(struct privcall_vault *vault);
