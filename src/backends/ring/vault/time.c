/* The clock, sleep and futexes. */
#include "backends/ring/vault/runtime.h"

#include <errno.h>
#include <linux/futex.h>
#include <time.h>

#define NS_PER_S 1000000000
#define NEVER    INT64_MAX

static int32_t read_clock(uint32_t clock, int64_t *ns)
{
    return pc_service(PC_SERVICE_CLOCK, clock, pc_address(ns), 0, 0);
}

int32_t pc_ring_clock_gettime(uint32_t clock, uint32_t time, bool is_wide)
{
    int64_t ns = 0;

    int32_t err = read_clock(clock, &ns);
    if (err != 0)
        return err;
    if (is_wide) {
        int64_t *fields = pc_pointer_to(time);
        fields[0] = ns / NS_PER_S;
        fields[1] = ns % NS_PER_S;
        return 0;
    }
    int32_t *fields = pc_pointer_to(time);
    fields[0] = (int32_t)(ns / NS_PER_S);
    fields[1] = (int32_t)(ns % NS_PER_S);
    return ns / NS_PER_S > INT32_MAX ? -EOVERFLOW : 0;
}

/* The moment on `clock` that a timespec names, or a negative errno. */
static int64_t deadline_of(uint32_t clock, uint32_t time, bool is_wide, bool is_absolute)
{
    const int32_t *words = pc_pointer_to(time);
    int64_t seconds = is_wide ? *(const int64_t *)pc_pointer_to(time) : words[0];
    int32_t ns = words[is_wide ? 2 : 1];
    int64_t now = 0;

    if (seconds < 0 || ns < 0 || ns >= NS_PER_S || read_clock(clock, &now) != 0)
        return -EINVAL;
    if (seconds > NEVER / NS_PER_S / 2)
        return NEVER;
    return (is_absolute ? 0 : now) + seconds * NS_PER_S + ns;
}

/* Gives 0 after a wake-up or for no reason, as a futex may. */
static int32_t wait_until(uint32_t word, uint32_t value, uint32_t clock, int64_t deadline)
{
    int64_t now = 0;

    if (deadline < 0)
        return (int32_t)deadline;
    if (deadline != NEVER && read_clock(clock, &now) == 0 && now >= deadline)
        return -ETIMEDOUT;

    uint64_t left = (uint64_t)(deadline - now);
    return pc_service(PC_SERVICE_WAIT, word, value, (uint32_t)left, (uint32_t)(left >> 32));
}

int32_t pc_ring_clock_nanosleep(uint32_t clock, uint32_t flags, uint32_t time, bool is_wide)
{
    int64_t deadline = deadline_of(clock, time, is_wide, flags & TIMER_ABSTIME);
    uint32_t never_woken = 0;
    int32_t result = 0;

    while (result == 0)
        result = wait_until(pc_address(&never_woken), 0, clock, deadline);
    return result == -ETIMEDOUT ? 0 : result;
}

int32_t pc_ring_futex(const struct pc_registers *registers, bool is_wide)
{
    uint32_t operation = registers->ecx & (uint32_t)FUTEX_CMD_MASK;
    uint32_t clock = registers->ecx & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    uint32_t time = registers->esi;

    if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET)
        return pc_service(PC_SERVICE_WAKE, registers->ebx, 0, 0, 0);
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return -ENOSYS;

    /* A caller with a relative time would start it anew after each early return. */
    int64_t deadline =
        time != 0 ? deadline_of(clock, time, is_wide, operation == FUTEX_WAIT_BITSET) : NEVER;
    int32_t result = wait_until(registers->ebx, registers->edx, clock, deadline);
    int64_t now = 0;
    if (result == 0 && deadline != NEVER && read_clock(clock, &now) == 0 && now >= deadline)
        return -ETIMEDOUT;
    return result;
}
