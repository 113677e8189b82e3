#include "family.h"
#include "support/harness.h"

/* From "The QARMA Block Cipher Family" (Avanzi, 2017): by S-box, for 5, 6 and 7 rounds. */
static const struct qarma_key key = {.whitening = 0x84be85ce9804e94b, .core = 0xec2802d4e0a488e9};
static const uint64_t plain = 0xfb623599da6e8127;
static const uint64_t tweak = 0x477d469dec0b8762;
static const uint64_t published[3][3] = {
    {0x3ee99a6c82af0c38, 0x9f5c41ec525603c9, 0xbcaf6c89de930765},
    {0x544b0ab95bda7c3a, 0xa512dd1e4e3ec582, 0xedf67ff370a483f2},
    {0xc003b93999b33765, 0x270a787275c48d10, 0x5c06a7501b63b2fd},
};
static const uint64_t sboxes[3] = {0x0e2a9f8b6437dc15, QARMA_SIGMA1, 0xb68fc09e3745d21a};

TEST(all_nine_published_vectors_hold_both_ways)
{
    const struct qarma_schedule forward = qarma_encryption(&key);
    const struct qarma_schedule backward = qarma_decryption(&key);

    for (unsigned i = 0; i < 9; i++) {
        uint64_t sbox = sboxes[i / 3];
        struct qarma_variant variant = {sbox, unshuffle(0x0123456789abcdef, sbox), 5 + i % 3};
        uint64_t word = published[i / 3][i % 3];

        assert_int_equal(qarma_run(variant, &forward, plain, tweak), word);
        assert_int_equal(qarma_run(variant, &backward, word, tweak), plain);
    }
}

TEST(the_product_uses_sigma1_and_seven_rounds)
{
    assert_int_equal(qarma_encrypt(&key, plain, tweak), published[1][2]);
    assert_int_equal(qarma_decrypt(&key, published[1][2], tweak), plain);
}

static uint64_t bytes_of(uint64_t value, unsigned start, unsigned end)
{
    uint64_t kept = 0;

    for (unsigned byte = start; byte <= end; byte++)
        kept |= value & UINT64_C(0xff) << 8 * byte;
    return kept;
}

TEST(each_range_keeps_its_bytes_and_drops_the_others)
{
    for (unsigned start = 0; start < 8; start++) {
        for (unsigned end = start; end < 8; end++) {
            uint64_t word = qarma_seal(&key, plain, tweak, start, end);
            uint64_t value;

            assert_int_equal(word, qarma_encrypt(&key, bytes_of(plain, start, end), tweak));
            assert_true(qarma_unseal(&key, word, tweak, start, end, &value));
            assert_int_equal(value, bytes_of(plain, start, end));
        }
    }
}

TEST(any_bit_outside_the_range_is_tampering_and_gives_nothing)
{
    for (unsigned bit = 0; bit < 64; bit++) {
        uint64_t word = qarma_encrypt(&key, UINT64_C(1) << bit, tweak);

        for (unsigned start = 0; start < 8; start++) {
            for (unsigned end = start; end < 8; end++) {
                uint64_t inside = bytes_of(UINT64_C(1) << bit, start, end);
                uint64_t value = 3;

                assert_int_equal(qarma_unseal(&key, word, tweak, start, end, &value), inside != 0);
                assert_int_equal(value, inside);
            }
        }
    }
}

TEST(one_changed_bit_of_the_word_the_tweak_or_the_key_is_caught)
{
    uint64_t word = qarma_seal(&key, plain, tweak, 0, 3);
    uint64_t value;

    for (uint64_t bit = 1; bit != 0; bit <<= 1) {
        const struct qarma_key others[] = {{key.whitening ^ bit, key.core},
                                           {key.whitening, key.core ^ bit}};

        assert_false(qarma_unseal(&key, word ^ bit, tweak, 0, 3, &value));
        assert_false(qarma_unseal(&key, word, tweak ^ bit, 0, 3, &value));
        assert_false(qarma_unseal(&others[0], word, tweak, 0, 3, &value));
        assert_false(qarma_unseal(&others[1], word, tweak, 0, 3, &value));
    }
}

TEST(a_backward_or_overlong_range_is_not_valid)
{
    assert_true(qarma_range_is_valid(0, 7) && qarma_range_is_valid(7, 7));
    assert_false(qarma_range_is_valid(4, 3) || qarma_range_is_valid(0, 8));
}
