/* What the libFuzzer targets share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                                         \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

struct input {
    const uint8_t *data;
    size_t size;
};

/* Takes a little-endian number off the front. Past its end, the input is all zeros. */
static inline uint64_t take_number(struct input *input, size_t size)
{
    uint64_t number = 0;

    if (size > input->size)
        size = input->size;
    memcpy(&number, input->data, size);
    input->data += size;
    input->size -= size;
    return number;
}
