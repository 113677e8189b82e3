/* The pieces from which a back end builds its call_integers(). */
#pragma once

#include "base/macros.h"
#include "host/vault.h"

/* A thread keeps to one lane, whose memory is then in its cache. */
extern _Thread_local uint32_t pc_last_lane PC_EXPORT(last_lane);

/* privcall_invoke(), for a vault that is not NULL. */
pc_invoke_function pc_invoke PC_EXPORT(invoke);

/* The general way, for a routine that exists. Results as privcall_invoke(). */
pc_call_function pc_call PC_EXPORT(call);

/* Asks the vault to refuse set-up routines. */
int pc_call_lock(struct privcall_vault *vault);

/* Takes the lane that this thread used last, or gives NULL. */
static inline struct pc_lane *pc_call_try_last_lane(struct privcall_vault *vault)
{
    uint32_t index = pc_last_lane;
    struct pc_lane *lane = &vault->lanes.lane[index];

    if (!PC_LIKELY(pc_lane_try(&vault->lanes, lane)))
        return NULL;
    /* Only now, since until the lane is held a fork in a signal handler may close the copy. */
    if (PC_LIKELY(index < atomic_load_explicit(&vault->usable_lanes, memory_order_relaxed)))
        return lane;
    pc_lane_release(&vault->lanes, lane);
    return NULL;
}

/* The rest of the frame is zero between calls. */
static inline void pc_call_put_integers(volatile struct pc_frame *frame, uint32_t index,
                                        const uint64_t *words, size_t word_count)
{
    frame->request = index;
    for (size_t i = 0; i < word_count; i++)
        frame->arguments[i] = words[i];
}

/*
 * Ends a call of one step whose exchange gave `err`, which is not PC_DEAD_ALREADY: wipes the
 * frame and releases the lane. Results as privcall_invoke().
 */
int pc_call_finish(struct privcall_vault *vault, int64_t *result, uint32_t index,
                   struct pc_lane *lane, int err) PC_EXPORT(call_finish);

/* The same for an exchange that gave 0 and PC_DONE, without a further function call. */
static inline void pc_call_take_result(struct privcall_vault *vault, int64_t *result,
                                       struct pc_lane *lane)
{
    int64_t value = lane->frame->result;

    if (value != 0) /* a needless store would take the cache line from the vault's core */
        lane->frame->result = 0;
    *result = value;
    pc_lane_release(&vault->lanes, lane);
}
