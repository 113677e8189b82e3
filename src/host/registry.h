/*
 * The records of all vaults, and the fork handlers that give a child its own copy of each.
 *
 * Whoever starts or copies a vault holds the registry, so that no child inherits a descriptor or
 * mapping of a vault that is half made.
 */
#ifndef PC_HOST_REGISTRY_H
#define PC_HOST_REGISTRY_H

#include "host/vault.h"

/* Also holds off thread cancellation. */
void pc_registry_enter(void);
bool pc_registry_try_enter(void);
void pc_registry_leave(void);

/* Whether this thread is in the registry or in a call, as it can be in a signal handler. */
bool pc_registry_is_interrupted(void);

/*
 * In the registry: a zeroed record, or NULL with a message. Records are reused but never unmapped,
 * since a thread that has just released its lane still reads one, and close cannot wait for that.
 */
struct privcall_vault *pc_registry_take_record(void);
void pc_registry_return_record(struct privcall_vault *vault);

#endif
