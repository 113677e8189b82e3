/* Where pc_ring_call_integers(), in gate.S, goes on when a call is not a plain success. */
#include "backends/ring/host/ring.h"

#include "abi/image_reader.h"
#include "host/call.h"

_Static_assert(offsetof(struct privcall_vault, lanes.paused) == PC_VAULT_PAUSED &&
                   offsetof(struct privcall_vault, lanes.waiters) == PC_VAULT_WAITERS &&
                   offsetof(struct privcall_vault, lanes.lane) == PC_VAULT_LANE &&
                   sizeof(struct pc_lane) == 1U << PC_LANE_SHIFT &&
                   offsetof(struct pc_lane, holder) == 0 &&
                   offsetof(struct pc_lane, backend_data) == PC_LANE_ID &&
                   PC_LOWEST_ERRNO + PC_MAX_ERRNO == 0,
               "gate.h must follow these structs");

/* As gate.S pushes it. The thread holds the lane. */
struct pc_ring_empty_call {
    struct pc_lane *lane;
    uint32_t index;
    int64_t *result;
    struct privcall_vault *vault;
};

int pc_ring_wake_waiters(struct privcall_vault *vault)
{
    pc_lanes_wake(&vault->lanes);
    return 0;
}

int pc_ring_continue_empty_call(const struct pc_ring_empty_call *call, uint32_t outcome,
                                int64_t value)
{
    struct privcall_vault *vault = call->vault;
    struct pc_lane *lane = call->lane;
    struct pc_deadline deadline = {.timeout_ms = vault->timeout_ms};
    struct pc_ring_exit exit = {outcome, value};
    bool vault_has_run = outcome != PC_RING_REFUSED && outcome != PC_RING_AGAIN;
    int err = 0;

    if (vault_has_run)
        err = pc_ring_finish_empty_call(vault->instances.active, lane, &deadline, &exit);
    /* The vault runs no set-up routine this way. */
    if (err == 0 && (!vault_has_run || pc_image_routines(vault->image)[call->index].is_setup)) {
        pc_lane_release(&vault->lanes, lane);
        return pc_call(vault, call->result, call->index, NULL, 0);
    }
    lane->frame->result = exit.value;
    lane->frame->status =
        exit.value < 0 && exit.value >= -PC_MAX_ERRNO ? PC_ROUTINE_FAILED : PC_DONE;
    return pc_call_finish_integers(vault, call->result, call->index, lane, err);
}
