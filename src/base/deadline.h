/*
 * A call's time-out. The clock is first read when a wait needs it, so a quick call never does.
 *
 * The clock runs on while a container is paused, and the vault does not. So a waiter looks at its
 * deadline in short turns, and a turn that ends far too late does not count.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define PC_NS_PER_MS 1000000U
#define PC_NS_PER_S  1000000000U

#define PC_DEADLINE_TURN_NS (250ULL * PC_NS_PER_MS)
#define PC_DEADLINE_LATE_NS (100ULL * PC_NS_PER_MS)

struct pc_deadline {
    uint32_t timeout_ms; /* 0 for no limit */
    uint64_t at_ns;      /* the end of this turn, on CLOCK_MONOTONIC; 0 until first needed */
    uint64_t turn_ns;    /* its length */
    uint64_t spent_ns;   /* in earlier turns */
};

static inline uint64_t pc_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * PC_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec pc_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / PC_NS_PER_S),
                             .tv_nsec = (long)(ns % PC_NS_PER_S)};
}

/* No limit stays no limit. */
static inline uint32_t pc_timeout_times(uint32_t timeout_ms, uint32_t factor)
{
    uint64_t product = (uint64_t)timeout_ms * factor;

    return product < UINT32_MAX ? (uint32_t)product : UINT32_MAX;
}

/* Starts the count if this is its first use. While it gives false, wait until at_ns at most. */
static inline bool pc_deadline_passed(struct pc_deadline *deadline)
{
    uint64_t limit_ns = (uint64_t)deadline->timeout_ms * PC_NS_PER_MS;

    if (limit_ns == 0)
        return false;
    uint64_t now = pc_now_ns();
    if (now < deadline->at_ns)
        return false;
    if (deadline->at_ns != 0 && now - deadline->at_ns < PC_DEADLINE_LATE_NS)
        deadline->spent_ns += deadline->turn_ns + (now - deadline->at_ns);
    if (deadline->spent_ns >= limit_ns)
        return true;
    uint64_t left_ns = limit_ns - deadline->spent_ns;
    deadline->turn_ns = left_ns < PC_DEADLINE_TURN_NS ? left_ns : PC_DEADLINE_TURN_NS;
    deadline->at_ns = now + deadline->turn_ns;
    return false;
}

/* When to ask pc_deadline_passed() next, or 0 where there is no limit. */
static inline uint64_t pc_deadline_ns(struct pc_deadline *deadline)
{
    if (deadline->at_ns == 0)
        (void)pc_deadline_passed(deadline);
    return deadline->at_ns;
}
