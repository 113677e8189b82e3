/*
 * Who may use which lane. A thread holds one lane for the length of a call, and fork, restart
 * and close get the vault to themselves by pausing the lanes.
 */
#pragma once

#include "abi/frame.h"
#include "base/export.h"

#include <stdatomic.h>
#include <stdbool.h>

struct pc_lane {
    _Alignas(64) _Atomic(void *) holder; /* the holder's thread pointer, or NULL */
    /* The back end sets these before it first hands the lane out. */
    struct pc_frame *frame;
    unsigned char *window;
    void *backend_data;
    size_t window_extra; /* what its window has beyond the usual size, for public bytes */
};

enum pc_pause {
    PC_PAUSE_FIRM = 1,
    PC_PAUSE_SOFT = 2, /* ends by itself once it has held up a call for a second */
};

struct pc_lanes {
    _Atomic uint32_t paused; /* 0, or an enum pc_pause */
    _Atomic uint32_t waiters;
    _Atomic uint32_t changes; /* a futex, bumped for waiters when a lane comes free */
    struct pc_lane lane[PC_MAX_LANES];
};

void pc_lanes_wake(struct pc_lanes *lanes) PC_EXPORT(lanes_wake);

static inline void pc_lane_release(struct pc_lanes *lanes, struct pc_lane *lane)
{
    atomic_store(&lane->holder, NULL);
    if (__builtin_expect(atomic_load(&lanes->waiters) != 0, 0))
        pc_lanes_wake(lanes);
}

static inline bool pc_lane_try(struct pc_lanes *lanes, struct pc_lane *lane)
{
    void *nobody = NULL;

    if (!atomic_compare_exchange_strong(&lane->holder, &nobody, __builtin_thread_pointer()))
        return false;
    if (__builtin_expect(atomic_load(&lanes->paused) == 0, 1))
        return true;
    pc_lane_release(lanes, lane);
    return false;
}

/* Waits until one of the first *usable lanes is free and the lanes are not paused. */
struct pc_lane *pc_lanes_acquire(struct pc_lanes *lanes, const _Atomic uint32_t *usable);

/* Whether this thread is in a call, as when a signal handler has interrupted one. */
bool pc_lanes_held_by_this_thread(struct pc_lanes *lanes);

/* Keeps new calls out and waits for those in flight. The caller serialises pauses. */
void pc_lanes_pause(struct pc_lanes *lanes);
/* The same, but gives false if calls are still in flight at that time. The lanes stay paused. */
bool pc_lanes_pause_until(struct pc_lanes *lanes, uint64_t until_ns);
void pc_lanes_soften_pause(struct pc_lanes *lanes);
void pc_lanes_resume(struct pc_lanes *lanes);

/* Waits for a count that its users lower with pc_lanes_count_down(). */
void pc_lanes_await_zero(struct pc_lanes *lanes, const _Atomic uint32_t *count);

static inline void pc_lanes_count_down(struct pc_lanes *lanes, _Atomic uint32_t *count)
{
    if (atomic_fetch_sub(count, 1) == 1 && atomic_load(&lanes->waiters) != 0)
        pc_lanes_wake(lanes);
}
