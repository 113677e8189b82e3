/* Random numbers that are the same in every run, for hostile input. */
#pragma once

#include "abi/frame.h"

#include <stdlib.h>

static inline uint32_t seeded_below(uint32_t limit)
{
    static unsigned short state[3] = {0x7072, 0x6976, 0x6361};

    return (uint32_t)nrand48(state) % limit;
}

/* Mostly zero or next to a limit, since that is where a check goes wrong. */
static inline uint64_t seeded_edge_value(void)
{
    static const uint64_t edges[] = {
        0,        100,        1U << 8,   PC_WINDOW_SIZE, 3ULL * PC_WINDOW_SIZE, PC_MAX_CALL_BYTES,
        1U << 31, 1ULL << 32, 1ULL << 63};

    if (seeded_below(3) == 0)
        return 0;
    return edges[seeded_below(sizeof edges / sizeof *edges)] + seeded_below(3) - 1;
}
