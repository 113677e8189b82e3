/* Zydis for the monitor, which must not call through a pointer that the program can overwrite. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PC_SMAP_LONGEST_INSTRUCTION 15

struct pc_smap_decoder {
    void *decode;
    uint64_t settings[8];
};

/* Before the monitor starts. Fails as pc_decoder_load() does. */
int pc_smap_load_decoder(struct pc_smap_decoder *decoder);

/* The instruction's length, or 0 if there is none. */
size_t pc_smap_decode(const struct pc_smap_decoder *decoder, const uint8_t *bytes, size_t size,
                      bool *loads_flags);
