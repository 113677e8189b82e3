/* Integers, results, errors and the raw form. */
#include "support/fixture.h"

#include "other.h"

#include <limits.h>

TEST(a_routine_without_arguments_gives_its_value)
{
    open_probe();
    assert_int_equal(ASK(answer), 42);
    assert_ok(probe_answer(vault, NULL));
    close_vault();
}

TEST(signed_integers_of_every_width_arrive_whole)
{
    static const int64_t rows[][5] = {
        {INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, CHAR_MIN},
        {INT8_MAX, INT16_MAX, INT32_MAX, INT64_MAX, CHAR_MAX},
        {-1, -2, -3, -4, 'x'},
        {0},
    };

    open_probe();
    for (size_t i = 0; i < COUNT(rows); i++) {
        const int64_t *sent = rows[i];
        int64_t seen[5];

        ASK(signed_widths, sent[0], sent[1], sent[2], sent[3], sent[4], seen,
            &(size_t){sizeof seen});
        assert_memory_equal(seen, sent, sizeof seen);
    }
}

TEST(unsigned_integers_of_every_width_arrive_whole)
{
    static const uint64_t rows[][5] = {
        {UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX, true},
        {0x80, 0x8000, 0x80000000, 0x8123456789abcdef, false},
    };

    open_probe();
    for (size_t i = 0; i < COUNT(rows); i++) {
        const uint64_t *sent = rows[i];
        uint64_t seen[5];

        ASK(unsigned_widths, sent[0], sent[1], sent[2], sent[3], sent[4], seen,
            &(size_t){sizeof seen});
        assert_memory_equal(seen, sent, sizeof seen);
    }
}

TEST(six_arguments_arrive_in_order)
{
    open_probe();
    assert_int_equal(ASK(digits, 1, 2, 3, 4, 5, 6), 123456);
}

TEST(a_long_or_size_arrives_whole_or_gives_erange)
{
    const long big = 1L << 40;

    open_probe();
    assert_int_equal(ASK(add_native, INT32_MIN, UINT32_MAX), INT32_MAX);
    if (ASK(size_of_long) == sizeof(long)) {
        assert_int_equal(ASK(add_native, -big, 3 * big), 2 * big);
    } else {
        REFUSED(ERANGE, add_native, INT32_MAX + 1L, 0);
        REFUSED(ERANGE, add_native, INT32_MIN - 1L, 0);
        REFUSED(ERANGE, add_native, 0, UINT32_MAX + 1UL);
    }
}

static void assert_out_of_range(uint32_t number, size_t position, int64_t value)
{
    int64_t words[5] = {0};
    int64_t seen[5];
    int64_t result = 1;

    words[position] = value;
    assert_fails(ERANGE, privcall(vault, &result, number, words[0], words[1], words[2], words[3],
                                  words[4], seen, &(size_t){sizeof seen}));
    assert_int_equal(result, 0);
}

TEST(a_value_that_does_not_fit_gives_erange)
{
    open_probe();
    for (size_t i = 0; i < 3; i++) {
        int64_t half = 1LL << ((8 << i) - 1);

        assert_out_of_range(PROBE_NR_SIGNED_WIDTHS, i, half);
        assert_out_of_range(PROBE_NR_SIGNED_WIDTHS, i, -half - 1);
        assert_out_of_range(PROBE_NR_UNSIGNED_WIDTHS, i, 2 * half);
        assert_out_of_range(PROBE_NR_UNSIGNED_WIDTHS, i, -1);
    }
    assert_out_of_range(PROBE_NR_UNSIGNED_WIDTHS, 4, 2);
    assert_alive();
}

TEST(minus_1_to_minus_4095_fail_the_call_with_that_errno)
{
    static const int codes[] = {1, ENOKEY, EINTR, EAGAIN, EOWNERDEAD, ETIMEDOUT, ENOSPC, 4095};

    open_probe();
    for (size_t i = 0; i < COUNT(codes); i++) {
        REFUSED(codes[i], give, -codes[i]);
        assert_alive();
    }
}

TEST(every_other_value_is_a_result)
{
    static const int64_t values[] = {0,         1,        -4096, UINT32_MAX, -(1LL << 32) - 1,
                                     INT64_MAX, INT64_MIN};

    open_probe();
    for (size_t i = 0; i < COUNT(values); i++)
        assert_int_equal(ASK(give, values[i]), values[i]);
}

static void *fail_differently(void *unused)
{
    assert_string_equal(privcall_error(), "");
    assert_fails(EINVAL, privcall_open(&(struct privcall_vault *){NULL}, &probe_image,
                                       OPTIONS(.backends = "nonsense")));
    assert_error_mentions("nonsense");
    return unused;
}

TEST(each_thread_has_its_own_last_error_in_words)
{
    assert_string_equal(privcall_error(), "");
    open_probe();
    REFUSED(ENOKEY, give, -ENOKEY);
    assert_error_mentions("give");
    run_threads(1, fail_differently);
    assert_alive();
    assert_error_mentions("give");
}

TEST(the_raw_form_takes_the_same_arguments_as_the_stub)
{
    char back[8];
    size_t size = sizeof back;
    int64_t result;

    open_probe();
    assert_ok(privcall(vault, &result, PROBE_NR_ANSWER));
    assert_int_equal(result, 42);
    assert_ok(privcall(vault, &result, PROBE_NR_DIGITS, 7, 0U, (short)-1, 0LL, 1, 1));
    assert_int_equal(result, 699011);
    assert_ok(privcall(vault, NULL, PROBE_NR_ECHO, "raw", 3, back, &size));
    assert_int_equal(size, 3);
    assert_memory_equal(back, "raw", 3);
    assert_ok(privcall(vault, &result, PROBE_NR_FILE_CHECKSUM, file_holding("raw", 3)));
    assert_int_equal(result, checksum_of("raw", 3));
}

TEST(the_wrong_number_of_arguments_gives_einval)
{
    open_probe();
    assert_fails(EINVAL, privcall(vault, NULL, PROBE_NR_GIVE));
    assert_fails(EINVAL, privcall(vault, NULL, PROBE_NR_GIVE, 1, 2));
    assert_fails(EINVAL, privcall(vault, NULL, PROBE_NR_ECHO, "raw", 3));
    assert_alive();
}

TEST(an_unknown_number_gives_enosys)
{
    const uint32_t numbers[] = {
        0, 1, PROBE_NR_ANSWER | 1023, OTHER_NR_ANSWER, 0x80000000, 0x80000001, UINT32_MAX};

    open_probe();
    for (size_t i = 0; i < COUNT(numbers); i++) {
        int64_t result = 1;

        assert_fails(ENOSYS, privcall(vault, &result, numbers[i]));
        assert_int_equal(result, 0);
    }
    ASK(setup_set, 1); /* none of them was taken for the lock */
}

TEST(another_vaults_stub_gives_enosys)
{
    int64_t result = 1;

    open_probe();
    assert_fails(ENOSYS, other_answer(vault, &result));
    assert_int_equal(result, 0);
    close_vault();

    open_image(&other_image, NULL);
    REFUSED(ENOSYS, answer);
    assert_ok(other_answer(vault, &result));
    assert_int_equal(result, 43);
}

TEST(a_null_vault_is_an_error_and_harmless_to_close)
{
    REFUSED(EINVAL, answer);
    assert_fails(EINVAL, privcall_lock(NULL));
    privcall_close(NULL);
}

TEST(a_negative_value_that_nobody_receives_fails_the_call)
{
    static const int64_t values[] = {-4096, -19968, INT32_MIN, INT64_MIN};

    open_probe();
    assert_ok(privcall_lock(vault));
    for (size_t i = 0; i < COUNT(values); i++) {
        assert_ok(probe_give_later(vault, NULL, values[i]));
        assert_int_equal(ASK(give_now), values[i]);
        /* A dense stream of calls takes yet another way. */
        for (int round = 0; round < 50; round++) {
            assert_fails(EIO, probe_give(vault, NULL, values[i]));
            assert_fails(EIO, probe_give_now(vault, NULL));
        }
    }
    assert_fails(EIO, privcall(vault, NULL, PROBE_NR_GIVE, -19968));
    assert_error_mentions("probe_give: the routine returned -19968");
    assert_fails(ENOKEY, probe_give(vault, NULL, -ENOKEY));
    assert_ok(probe_give(vault, NULL, INT64_MAX));
}

TEST(a_negative_value_that_nobody_receives_leaves_no_output)
{
    char back[8] = "";
    size_t room = sizeof back;
    int empty = file_holding("", 0);

    open_probe();
    assert_fails(EIO, probe_join(vault, NULL, empty, "forged", 6, empty, back, &room,
                                 file_holding("", 0), -19968));
    assert_int_equal(room, 0);
    assert_memory_equal(back, (char[sizeof back]){0}, sizeof back);
}
