/* What a vault has, and what it has not. */
#include "support/fixture.h"
#include "support/proc.h"

#include <stdio.h>
#include <time.h>

TEST(a_vault_has_libc)
{
    char text[32] = "";

    open_probe();
    ASK(use_libc, "31.25", 5, text, &(size_t){sizeof text});
    assert_string_equal(text, ".1235 62.50");
}

TEST(constructors_run_once_and_tls_has_its_initial_value)
{
    open_probe();
    assert_int_equal(ASK(times_constructed), 1);
    assert_int_equal(ASK(initial_local), 7);
}

TEST(a_vault_has_a_heap_that_grows_and_is_reused)
{
    open_probe();
    for (int round = 0; round < 8; round++) {
        assert_int_equal(ASK(use_heap, 10000, 200), 10000);
        assert_int_equal(ASK(use_heap, 3, MIB), 3);
    }
}

TEST(an_impossible_allocation_fails_softly)
{
    open_probe();
    REFUSED(ENOMEM, allocate_half_of_all_addresses);
    assert_alive();
}

TEST(a_routine_may_use_200_kib_of_stack)
{
    open_probe();
    ASK(use_stack, 200 * KIB);
}

TEST(a_vault_has_the_clock)
{
    open_probe();
    int64_t before = now_ms();
    int64_t inside = ASK(read_clock, CLOCK_MONOTONIC);
    assert_in_range(inside, before, now_ms());

    before = time(NULL);
    inside = ASK(read_time);
    assert_in_range(inside, before, time(NULL) + 1);
    inside = ASK(read_clock, CLOCK_REALTIME) / 1000;
    assert_in_range(inside, before, time(NULL) + 1);
}

TEST(a_vault_has_randomness_that_differs_at_each_open)
{
    open_probe();
    int64_t first = ASK(draw_random);
    assert_int_not_equal(ASK(draw_random), first);
    close_vault();
    open_probe();
    assert_int_not_equal(ASK(draw_random), first);
}

TEST(privcall_equal_sees_a_difference_in_any_bit)
{
    unsigned char left[19] = {0};
    unsigned char right[19] = {0};

    open_probe();
    assert_int_equal(ASK(equal, left, sizeof left, right, sizeof right), 1);
    assert_int_equal(ASK(equal, "a", 0, "b", 0), 1);
    for (size_t bit = 0; bit < 8 * sizeof right; bit++) {
        right[bit / 8] = 1 << bit % 8;
        assert_int_equal(ASK(equal, left, sizeof left, right, sizeof right), 0);
        right[bit / 8] = 0;
    }
}

TEST(a_vault_has_no_files)
{
    char path[300];
    int size = snprintf(path, sizeof path, "%s/new", scratch_folder());

    open_probe();
    require(access("/dev/null", R_OK) == 0);
    assert_int_equal(ASK(attempt, TO_OPEN, "/dev/null", 9), EACCES);
    assert_int_equal(ASK(attempt, TO_FOPEN, "/dev/null", 9), EACCES);
    assert_int_not_equal(ASK(attempt, TO_CREATE, path, size), 0);
    assert_int_equal(count_entries(scratch_folder()), 0);
}

TEST(a_vault_has_no_network)
{
    open_probe();
    assert_int_equal(ASK(attempt, TO_SOCKET, NULL, 0), EACCES);
}

TEST(a_vault_cannot_start_a_process_or_thread)
{
    open_probe();
    assert_int_not_equal(ASK(attempt, TO_FORK, NULL, 0), 0);
    assert_int_not_equal(ASK(attempt, TO_START_THREAD, NULL, 0), 0);
    assert_int_not_equal(ASK(attempt, TO_START_C11_THREAD, NULL, 0), 0);
    assert_int_not_equal(ASK(attempt, TO_DAEMONISE, NULL, 0), 0);
    assert_int_not_equal(ASK(attempt, TO_EXEC, "/bin/true", 9), 0);
    assert_alive();
}
