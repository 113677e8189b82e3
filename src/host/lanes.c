#include "host/lanes.h"

#include "base/deadline.h"
#include "base/futex.h"

#define SOFT_PAUSE_MS 1000

void pc_lanes_wake(struct pc_lanes *lanes)
{
    atomic_fetch_add(&lanes->changes, 1);
    pc_futex_wake(&lanes->changes);
}

static struct pc_lane *try_each(struct pc_lanes *lanes, uint32_t count)
{
    for (uint32_t i = 0; i < count && atomic_load(&lanes->paused) == 0; i++) {
        struct pc_lane *lane = &lanes->lane[i];
        if (atomic_load(&lane->holder) == NULL && pc_lane_try(lanes, lane))
            return lane;
    }
    return NULL;
}

struct pc_lane *pc_lanes_acquire(struct pc_lanes *lanes, const _Atomic uint32_t *usable)
{
    struct pc_lane *lane = try_each(lanes, atomic_load(usable));

    if (lane != NULL)
        return lane;
    atomic_fetch_add(&lanes->waiters, 1);
    for (struct pc_deadline deadline = {.timeout_ms = SOFT_PAUSE_MS};;) {
        uint32_t seen = atomic_load(&lanes->changes);
        lane = try_each(lanes, atomic_load(usable));
        if (lane != NULL)
            break;
        uint32_t pause = atomic_load(&lanes->paused);
        if (pause != PC_PAUSE_SOFT)
            deadline = (struct pc_deadline){.timeout_ms = SOFT_PAUSE_MS};
        else if (pc_deadline_passed(&deadline) &&
                 atomic_compare_exchange_strong(&lanes->paused, &pause, 0))
            pc_lanes_wake(lanes);
        pc_futex_wait(&lanes->changes, seen, deadline.at_ns);
    }
    atomic_fetch_sub(&lanes->waiters, 1);
    return lane;
}

bool pc_lanes_held_by_this_thread(struct pc_lanes *lanes)
{
    for (size_t i = 0; i < PC_MAX_LANES; i++)
        if (atomic_load(&lanes->lane[i].holder) == __builtin_thread_pointer())
            return true;
    return false;
}

bool pc_lanes_pause_until(struct pc_lanes *lanes, uint64_t until_ns)
{
    size_t idle = 0;

    atomic_store(&lanes->paused, PC_PAUSE_FIRM);
    atomic_fetch_add(&lanes->waiters, 1);
    while (idle < PC_MAX_LANES) {
        uint32_t seen = atomic_load(&lanes->changes);
        if (atomic_load(&lanes->lane[idle].holder) == NULL)
            idle++;
        else if (until_ns != 0 && pc_now_ns() >= until_ns)
            break;
        else
            pc_futex_wait(&lanes->changes, seen, until_ns);
    }
    atomic_fetch_sub(&lanes->waiters, 1);
    return idle == PC_MAX_LANES;
}

void pc_lanes_pause(struct pc_lanes *lanes)
{
    (void)pc_lanes_pause_until(lanes, 0);
}

static void set_pause(struct pc_lanes *lanes, uint32_t pause)
{
    atomic_store(&lanes->paused, pause);
    if (atomic_load(&lanes->waiters) != 0)
        pc_lanes_wake(lanes);
}

void pc_lanes_soften_pause(struct pc_lanes *lanes)
{
    set_pause(lanes, PC_PAUSE_SOFT);
}

void pc_lanes_resume(struct pc_lanes *lanes)
{
    set_pause(lanes, 0);
}

void pc_lanes_await_zero(struct pc_lanes *lanes, const _Atomic uint32_t *count)
{
    atomic_fetch_add(&lanes->waiters, 1);
    for (;;) {
        uint32_t seen = atomic_load(&lanes->changes);
        if (atomic_load(count) == 0)
            break;
        pc_futex_wait(&lanes->changes, seen, 0);
    }
    atomic_fetch_sub(&lanes->waiters, 1);
}
