/*
 * QARMA-64 for any S-box and number of rounds, so that all the published vectors can check it.
 *
 * A word is a 4 by 4 matrix of 4-bit cells, row by row, with cell 0 in the highest bits. Each step
 * works on all 16 cells at once. Tables are indexed by loop counters only, and fold into the code.
 */
#pragma once

#include "qarma.h"

#define QARMA_STEP       static inline __attribute__((always_inline))
#define QARMA_MAX_ROUNDS 7
#define QARMA_ALPHA      UINT64_C(0xc0ac29b7c97c50dd)
#define EACH_CELL(bits)  (UINT64_C(0x1111111111111111) * (bits))

/* A table of 16 cells is a word too: its hexadecimal digits are its entries, in order. */
#define QARMA_SIGMA1        UINT64_C(0xade6f735980cb124)
#define QARMA_STATE_SHUFFLE UINT64_C(0x0b6da1c75e38f492) /* tau */
#define QARMA_TWEAK_SHUFFLE UINT64_C(0x65ef01237cd489ab) /* h */
#define QARMA_LFSR_CELLS    UINT64_C(0xff0ff000f00f0f00)

struct qarma_variant {
    uint64_t sbox, inverse_sbox;
    unsigned rounds;
};

/* Decryption is encryption under other values of these. */
struct qarma_schedule {
    uint64_t first_whitening, last_whitening, core, reflector;
};

QARMA_STEP uint64_t cell(uint64_t word, unsigned index)
{
    return word >> (60 - 4 * index) & 0xf;
}

QARMA_STEP uint64_t shuffle(uint64_t word, uint64_t order)
{
    uint64_t result = 0;
#pragma GCC unroll 16
    for (unsigned i = 0; i < 16; i++)
        result |= cell(word, cell(order, i)) << (60 - 4 * i);
    return result;
}

QARMA_STEP uint64_t unshuffle(uint64_t word, uint64_t order)
{
    uint64_t result = 0;
#pragma GCC unroll 16
    for (unsigned i = 0; i < 16; i++)
        result |= cell(word, i) << (60 - 4 * cell(order, i));
    return result;
}

QARMA_STEP uint64_t choose(uint64_t mask, uint64_t if_set, uint64_t if_clear)
{
    return if_clear ^ (mask & (if_set ^ if_clear));
}

/* Each bit of a cell in turn halves the entries that the cell may still become. */
QARMA_STEP uint64_t substitute(uint64_t word, uint64_t sbox)
{
    uint64_t entries[16];
#pragma GCC unroll 16
    for (unsigned i = 0; i < 16; i++)
        entries[i] = EACH_CELL(cell(sbox, i));
#pragma GCC unroll 4
    for (unsigned bit = 0; bit < 4; bit++) {
        uint64_t ones = word >> bit & EACH_CELL(1);
        uint64_t mask = (ones << 4) - ones;
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8U >> bit; i++)
            entries[i] = choose(mask, entries[2 * i + 1], entries[2 * i]);
    }
    return entries[0];
}

QARMA_STEP uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

QARMA_STEP uint64_t rotate_cells(uint64_t word, unsigned bits)
{
    return choose(EACH_CELL((1U << bits) - 1), word >> (4 - bits), word << bits);
}

/* The matrix circ(0, rho, rho^2, rho), which is its own inverse. */
QARMA_STEP uint64_t mix_columns(uint64_t word)
{
    return rotate_cells(rotate(word, 16) ^ rotate(word, 48), 1) ^ rotate_cells(rotate(word, 32), 2);
}

QARMA_STEP uint64_t next_tweak(uint64_t tweak)
{
    uint64_t moved = shuffle(tweak, QARMA_TWEAK_SHUFFLE);
    uint64_t stepped = choose(EACH_CELL(8), moved << 3 ^ moved << 2, moved >> 1);
    return choose(QARMA_LFSR_CELLS, stepped, moved);
}

QARMA_STEP uint64_t diffuse(uint64_t state)
{
    return mix_columns(shuffle(state, QARMA_STATE_SHUFFLE));
}

QARMA_STEP uint64_t undiffuse(uint64_t state)
{
    return unshuffle(mix_columns(state), QARMA_STATE_SHUFFLE);
}

QARMA_STEP uint64_t qarma_run(struct qarma_variant variant, const struct qarma_schedule *keys,
                              uint64_t state, uint64_t tweak)
{
    static const uint64_t constants[QARMA_MAX_ROUNDS] = {
        0x0000000000000000, 0x13198a2e03707344, 0xa4093822299f31d0, 0x082efa98ec4e6c89,
        0x452821e638d01377, 0xbe5466cf34e90c6c, 0x3f84d5b5b5470917,
    };
    uint64_t tweakeys[QARMA_MAX_ROUNDS];

    state ^= keys->first_whitening;
    for (unsigned round = 0; round < variant.rounds; round++) {
        tweakeys[round] = keys->core ^ tweak ^ constants[round];
        state ^= tweakeys[round];
        state = substitute(round ? diffuse(state) : state, variant.sbox);
        tweak = next_tweak(tweak);
    }

    state = substitute(diffuse(state ^ keys->last_whitening ^ tweak), variant.sbox);
    state = unshuffle(diffuse(state) ^ keys->reflector, QARMA_STATE_SHUFFLE);
    state = undiffuse(substitute(state, variant.inverse_sbox)) ^ keys->first_whitening ^ tweak;

    for (unsigned round = variant.rounds; round-- > 0;) {
        state = substitute(state, variant.inverse_sbox);
        state = (round ? undiffuse(state) : state) ^ tweakeys[round] ^ QARMA_ALPHA;
    }
    return state ^ keys->last_whitening;
}

QARMA_STEP uint64_t second_whitening(const struct qarma_key *key)
{
    return rotate(key->whitening, 63) ^ key->whitening >> 63;
}

QARMA_STEP struct qarma_schedule qarma_encryption(const struct qarma_key *key)
{
    return (struct qarma_schedule){key->whitening, second_whitening(key), key->core, key->core};
}

QARMA_STEP struct qarma_schedule qarma_decryption(const struct qarma_key *key)
{
    return (struct qarma_schedule){second_whitening(key), key->whitening, key->core ^ QARMA_ALPHA,
                                   mix_columns(key->core)};
}
