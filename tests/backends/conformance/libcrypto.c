/* A static library in a vault. */
#include "support/fixture.h"

#include "crypto.h"

#define MAX_DRAWS 32

static void *compute_a_known_mac(void *unused)
{
    /* RFC 4231, test case 2 */
    static const char expected[] =
        "\x5b\xdc\xc1\x46\xbf\x60\x75\x4e\x6a\x04\x24\x26\x08\x95\x75\xc7"
        "\x5a\x00\x3f\x08\x9d\x27\x39\x83\x9d\xec\x58\xb9\x64\xec\x38\x43";
    unsigned char tag[64];
    size_t size = sizeof tag;

    assert_ok(crypto_mac(vault, NULL, "Jefe", 4, "what do ya want for nothing?", 28, tag, &size));
    assert_int_equal(size, 32);
    assert_memory_equal(tag, expected, 32);
    return unused;
}

TEST(libcrypto_works_in_a_vault)
{
    open_image(&crypto_image, NULL);
    compute_a_known_mac(NULL);
    close_vault();
}

TEST(libcrypto_works_from_many_threads)
{
    open_image(&crypto_image, NULL);
    run_threads(6, compute_a_known_mac);
    close_vault();
}

static struct {
    size_t count;
    int64_t values[MAX_DRAWS];
} * draws;

/* Draws from libcrypto's public and private generators; no process may have seen either value. */
static void assert_draws_afresh(void)
{
    if (!draws)
        draws = shared_memory(sizeof *draws);
    for (int is_private = 0; is_private < 2; is_private++) {
        int64_t drawn;

        assert_ok(crypto_draw_random(vault, &drawn, is_private));
        for (size_t i = 0; i < draws->count; i++)
            assert_int_not_equal(drawn, draws->values[i]);
        require(draws->count < MAX_DRAWS);
        draws->values[draws->count++] = drawn;
    }
}

TEST(libcrypto_randomness_is_fresh_after_fork)
{
    open_image(&crypto_image, NULL);
    assert_draws_afresh();
    for (int child = 0; child < 3; child++) {
        IN_CHILD () {
            IN_CHILD ()
                assert_draws_afresh();
            assert_draws_afresh();
        }
    }
    assert_draws_afresh();
}

TEST(libcrypto_randomness_is_fresh_after_restart)
{
    open_image(&crypto_image, OPTIONS(.flags = PRIVCALL_RESTART));
    assert_draws_afresh();
    assert_ok(privcall_lock(vault));
    for (int life = 0; life < 3; life++) {
        assert_draws_afresh();
        assert_fails(EOWNERDEAD, crypto_crash(vault, NULL));
    }
}
