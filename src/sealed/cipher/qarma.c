/* The one member of the QARMA family that sealed fields use. */
#include "qarma.h"

#include "family.h"

/*
 * Seven rounds is the cipher's full strength. Of its three S-boxes, sigma1 alone both has no fixed
 * point and is its own inverse, so one circuit serves both halves of the cipher.
 */
static uint64_t run(const struct qarma_schedule *keys, uint64_t word, uint64_t tweak)
{
    return qarma_run((struct qarma_variant){QARMA_SIGMA1, QARMA_SIGMA1, 7}, keys, word, tweak);
}

uint64_t qarma_encrypt(const struct qarma_key *key, uint64_t plain, uint64_t tweak)
{
    struct qarma_schedule keys = qarma_encryption(key);
    return run(&keys, plain, tweak);
}

uint64_t qarma_decrypt(const struct qarma_key *key, uint64_t word, uint64_t tweak)
{
    struct qarma_schedule keys = qarma_decryption(key);
    return run(&keys, word, tweak);
}

static uint64_t range_mask(unsigned start, unsigned end)
{
    return UINT64_MAX << 8 * start & UINT64_MAX >> 8 * (7 - end);
}

uint64_t qarma_seal(const struct qarma_key *key, uint64_t value, uint64_t tweak, unsigned start,
                    unsigned end)
{
    return qarma_encrypt(key, value & range_mask(start, end), tweak);
}

bool qarma_unseal(const struct qarma_key *key, uint64_t word, uint64_t tweak, unsigned start,
                  unsigned end, uint64_t *value)
{
    uint64_t plain = qarma_decrypt(key, word, tweak);
    uint64_t outside = plain & ~range_mask(start, end);
    uint64_t tampered = (outside | -outside) >> 63;
    *value = plain & (tampered - 1);
    return !tampered;
}
