/* Test data that both sides of the boundary can make and check. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Does not repeat with the window, so a piece that is lost, doubled or moved shows. */
static inline void write_pattern(unsigned char *bytes, size_t start, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (unsigned char)((uint32_t)(start + i) * 2654435761U >> 24);
}

static inline uint32_t checksum_of(const void *data, size_t count)
{
    const unsigned char *bytes = data;
    uint32_t sum = 1;

    for (size_t i = 0; i < count; i++)
        sum = sum * 31 + bytes[i];
    return sum;
}
