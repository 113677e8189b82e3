/* Runs a step of the vault on the calling thread, and takes over where the fast path leaves off. */
#pragma once

#include "backends/pkey/host/guard.h"
#include "host/vault.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* This plus a lane's offset is where that lane's `holder` lies in a struct privcall_vault. */
#define PC_HOLDERS_AT                                                                              \
    (offsetof(struct privcall_vault, lanes.lane[0].holder) - (PC_FIRST_LANE << PC_LANE_SHIFT))

/* The offset of the lane that the fast path tries to take for this thread. */
extern _Thread_local uint32_t pc_fast_lane;

struct pc_instance {
    long id; /* of a stored copy; 0 for the running one */
    uint32_t timeout_ms;
    bool may_swap;
    struct pc_lanes *lanes;
    _Atomic uint32_t *usable;
    pthread_mutex_t control; /* for the control lane */
};

static inline struct pc_frame *pc_pkey_frame(uint32_t lane)
{
    return pc_pointer_to(pc_arena_start + PC_AT_LANES + (uintptr_t)lane * PC_LANE_SIZE);
}

static inline struct pc_step_info *pc_pkey_step_info(uint32_t lane)
{
    return pc_pointer_to((uintptr_t)pc_pkey_frame(lane) + PC_STEP_INFO_AT);
}

int pc_pkey_fail_dead(uint32_t cause);

/* Its results are those of exchange() in host/backend.h. */
int pc_pkey_step(uint32_t lane, struct pc_deadline *deadline);

/* Only gates.S calls these. Each returns to the caller of privcall_invoke() or pc_gate_enter(). */
int pc_pkey_finish(struct privcall_vault *vault, int64_t *result, uint32_t index,
                   uint32_t lane_offset, int64_t value);
int pc_pkey_retry(struct privcall_vault *vault, int64_t *result, uint32_t index);
int pc_pkey_wake(struct privcall_vault *vault);

#pragma GCC visibility pop
