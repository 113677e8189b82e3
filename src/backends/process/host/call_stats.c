#include "backends/process/host/call_stats.h"

#include <sched.h>

/* Calls that start this close together spend most of their time in the hand-off. */
#define DENSE_PERIOD_NS 25000U
#define DENSE_CALLS     16U

/* What a spun call is reckoned to save against one that wakes a thread. */
#define SAVING_NS 2000U
/* The credit is capped, so that a long good run excuses only a few lost time slices. */
#define MAX_SAVED_NS 20000000U

/* When spinning or yielding has lost time, it is left off for this many times as long. Losses then
 * stay near 2% of the time. */
#define BACKOFF_FACTOR 50U
#define MAX_BACKOFF_NS 200000000U

/* A yield this long has run some other task's whole time slice, or a routine that is slow. */
#define LOST_YIELD_NS 500000U

/*
 * A thread that yields after its reply, and still sleeps before the next call, has cost a switch.
 * So yielding stops after a few such misses, and is then tried only now and again.
 */
#define MAX_YIELD_CREDIT 4
#define CALLS_PER_TRIAL  64

_Thread_local struct pc_call_stats pc_call_stats;

static uint64_t end_of_backoff(uint64_t start, uint64_t end)
{
    uint64_t backoff = (end - start) * BACKOFF_FACTOR;

    return end + (backoff < MAX_BACKOFF_NS ? backoff : MAX_BACKOFF_NS);
}

bool pc_call_stats_may_spin(uint64_t now)
{
    return now >= pc_call_stats.no_spin_until_ns;
}

bool pc_call_stats_note_call(uint64_t now)
{
    bool is_dense = now - pc_call_stats.last_call_ns < DENSE_PERIOD_NS;

    pc_call_stats.last_call_ns = now;
    pc_call_stats.has_stalled = false;
    pc_call_stats.dense_calls = is_dense ? pc_call_stats.dense_calls + 1 : 0;
    return is_dense && pc_call_stats.dense_calls % DENSE_CALLS == 0 && pc_call_stats_may_spin(now);
}

void pc_call_stats_note_stall(uint64_t start, uint64_t end)
{
    uint64_t saved = pc_call_stats.saved_ns + pc_call_stats.spun_calls * SAVING_NS;

    saved = saved < MAX_SAVED_NS ? saved : MAX_SAVED_NS;
    pc_call_stats.spun_calls = 0;
    pc_call_stats.has_stalled = end - start > saved;
    pc_call_stats.saved_ns = pc_call_stats.has_stalled ? 0 : saved - (end - start);
    if (pc_call_stats.has_stalled)
        pc_call_stats.no_spin_until_ns = end_of_backoff(start, end);
}

bool pc_call_stats_may_yield(void)
{
    return pc_call_stats.last_call_ns >= pc_call_stats.no_yield_until_ns;
}

void pc_call_stats_note_yield(uint64_t start, uint64_t end)
{
    if (end - start > LOST_YIELD_NS)
        pc_call_stats.no_yield_until_ns = end_of_backoff(start, end);
}

static bool is_pinned(void)
{
    cpu_set_t cpus;

    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
}

bool pc_call_stats_note_wait(bool was_yielding)
{
    uint8_t credit = pc_call_stats.yield_credit;

    if (was_yielding && credit < MAX_YIELD_CREDIT)
        credit++;
    else if (!was_yielding && credit > 0)
        credit--;
    /* The scheduler would part the two threads, if the caller could run elsewhere. */
    if (++pc_call_stats.waits % CALLS_PER_TRIAL == 0)
        credit = !is_pinned() ? 0 : credit > 0 ? credit : 1;
    pc_call_stats.yield_credit = pc_call_stats_may_yield() ? credit : 0;
    return pc_call_stats.yield_credit != 0;
}
