/* The program's record of an open vault. It holds no secret. */
#pragma once

#include "abi/image.h"
#include "base/error.h"
#include "host/backend.h"

#define PC_NOT_ONLY_INTEGERS (-1)

struct pc_instances {
    struct pc_instance *active;
    struct pc_instance *standby; /* with PRIVCALL_RESTART, after the lock */
};

struct privcall_vault {
    /*
     * The kernel zeroes this part in every child, even one that skips the fork handlers. So a
     * child that was given no vault fails the first check of every call.
     */
    _Atomic uint32_t routine_count;
    bool is_ours; /* the instances belong to this process */
    _Atomic uint32_t usable_lanes;
    _Atomic uint32_t callers; /* threads in pc_call(), with a lane or without */
    struct pc_lanes lanes;

    _Alignas(4096) const struct pc_backend *backend;
    const struct privcall_image *image;
    uint32_t first_number;
    uint32_t timeout_ms;
    pc_invoke_function *invoke;
    pc_call_function *call_integers;
    uint32_t flags;
    _Atomic uint32_t restarts;
    atomic_bool keeps_standby;
    _Atomic uint64_t renew_standby_ns; /* the earliest time for another try */
    struct pc_instances instances;     /* changed only while the lanes are paused */
    struct pc_instances for_child;     /* during a fork */
    _Atomic(struct pc_pool *) pool;    /* takes the place of instances.standby and for_child */
    atomic_bool was_called;            /* since the last fork */
    bool child_starts_from_standby;
    bool is_forking;
    bool is_closed;
    char why_unavailable[PC_ERROR_SIZE];          /* where routine_count is 0 */
    int8_t integer_counts[PC_IMAGE_MAX_ROUTINES]; /* or PC_NOT_ONLY_INTEGERS */

    /* The registry's own. */
    bool is_taken;
    struct privcall_vault *next;
};

/* Sends calls to instances.active. If it cannot, every later call gives the reason. */
int pc_vault_activate(struct privcall_vault *vault);

/* Keeps the thread's last failure as the reason why this process has no use of the vault. */
void pc_vault_note_unavailable(struct privcall_vault *vault);
int pc_vault_fail_unavailable(const struct privcall_vault *vault);

/* With the registry locked: keeps new calls out, and waits for those in flight unless the vault is
 * stopped.
 */
int pc_vault_pause(struct privcall_vault *vault);
