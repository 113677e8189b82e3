/*
 * The list of all vaults in this process, and the lock on it.
 *
 * Whoever starts or copies a vault holds the lock, so that no child inherits a descriptor or
 * mapping of a vault that is half made.
 */
#pragma once

#include "host/vault.h"

/* Also holds off thread cancellation. */
void pc_registry_lock(void);
bool pc_registry_try_lock(void);
void pc_registry_unlock(void);

/* Whether this thread holds that lock or is in a call, as it can be in a signal handler. */
bool pc_registry_is_reentered(void);

/*
 * With the registry locked: a zeroed record, or NULL with a message. Records are reused but never
 * unmapped, since a thread that has just released its lane still reads one, and close cannot wait
 * for that.
 */
struct privcall_vault *pc_registry_take_record(void);
void pc_registry_return_record(struct privcall_vault *vault);

/* The start of the list, which goes on through `next` and includes records that are not in use. */
struct privcall_vault *pc_registry_first(void);
