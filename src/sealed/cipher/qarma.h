/*
 * QARMA-64 (Avanzi, 2017), and RegVault's two operations on a range of bytes.
 *
 * Freestanding, with no state. No branch or address depends on a key, a tweak or a value.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct qarma_key {
    uint64_t whitening; /* w0, the upper half */
    uint64_t core;      /* k0, the lower half */
};

uint64_t qarma_encrypt(const struct qarma_key *key, uint64_t plain, uint64_t tweak);
uint64_t qarma_decrypt(const struct qarma_key *key, uint64_t word, uint64_t tweak);

/* The paper's [end:start]. Byte 0 is the lowest. The functions below need a valid range. */
static inline bool qarma_range_is_valid(unsigned start, unsigned end)
{
    return start <= end && end <= 7;
}

/* Encrypts the bytes of `value` in the range, where they lie, with zeros in place of the others. */
uint64_t qarma_seal(const struct qarma_key *key, uint64_t value, uint64_t tweak, unsigned start,
                    unsigned end);

/* False, with 0 in `*value`, if a byte outside the range is not zero: that is tampering. */
__attribute__((warn_unused_result)) bool qarma_unseal(const struct qarma_key *key, uint64_t word,
                                                      uint64_t tweak, unsigned start, unsigned end,
                                                      uint64_t *value);

#ifdef __cplusplus
}
#endif
