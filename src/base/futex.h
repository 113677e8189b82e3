/* The futex calls that both sides use. They work on private and on shared memory. */
#pragma once

#include "base/deadline.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sleeps while *word is `expected`, until `until_ns` on CLOCK_MONOTONIC or, for 0, for ever. */
static inline void pc_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t until_ns)
{
    struct timespec until = pc_timespec(until_ns);

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, expected, until_ns != 0 ? &until : NULL, NULL,
            FUTEX_BITSET_MATCH_ANY);
}

static inline void pc_futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}
