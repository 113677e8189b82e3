/* What the load vault and its callers agree on. */
#pragma once

#include <stdint.h>

/* Faults that a test plants, to show that they are noticed. */
enum fault {
    NO_FAULT,
    LIES_ONCE,
    LEAKS
};

static inline int64_t mixed(uint64_t wide, uint32_t narrow)
{
    return (int64_t)((wide * 0x9e3779b97f4a7c15U ^ narrow) >> 1);
}
