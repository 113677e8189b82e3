/* What each thread learns about its own calls: whether spinning and yielding pay just now. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The longest that either side spins for the other. */
#define PC_SPIN_NS 50000U

struct pc_call_stats {
    uint64_t spun_calls; /* since the last stall */
    uint64_t saved_ns;   /* by spinning until then, less its stalls */
    uint64_t last_call_ns;
    uint64_t no_spin_until_ns;
    uint64_t no_yield_until_ns;
    uint32_t dense_calls; /* in a row */
    uint8_t waits;        /* wraps round */
    uint8_t yield_credit;
    bool awaits_move; /* the thread for this call is still on another core */
    bool has_stalled; /* and must leave its spinner */
};

extern _Thread_local struct pc_call_stats pc_call_stats;

/* Counts a call that wakes a thread. True when it is time to ask for a spinner. */
bool pc_call_stats_note_call(uint64_t now);

bool pc_call_stats_may_spin(uint64_t now);
void pc_call_stats_note_stall(uint64_t start, uint64_t end);

bool pc_call_stats_may_yield(void);
void pc_call_stats_note_yield(uint64_t start, uint64_t end);

/* Counts how a call found its thread. True if that thread should yield after its reply. */
bool pc_call_stats_note_wait(bool was_yielding);
