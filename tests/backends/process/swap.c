/* Locked memory under a low limit. The driver runs these in a guest, where it can turn swap on. */
#include "backends/process/helper.h"

#include <stdlib.h>
#include <sys/sysinfo.h>

static void expect_swap(bool is_on)
{
    struct sysinfo machine;

    require(geteuid() != 0 && sysinfo(&machine) == 0 && (machine.totalswap > 0) == is_on);
}

static void assert_refused_under(rlim_t limit)
{
    expect_swap(true);
    set_limit(RLIMIT_MEMLOCK, limit);
    assert_fails(ENOMEM, privcall_open(&vault, &probe_image, NULL));
    assert_error_mentions("ulimit -l");
    assert_error_mentions("PRIVCALL_ACCEPT");
}

TEST(without_swap_no_locked_memory_is_needed)
{
    expect_swap(false);
    set_limit(RLIMIT_MEMLOCK, 0);
    open_probe();
    assert_fully_working();
}

TEST(with_swap_the_usual_limit_is_enough, SWAP)
{
    expect_swap(true);
    set_limit(RLIMIT_MEMLOCK, 8 * MIB);
    open_probe();
    assert_fully_working();
    require(strtol(status_of(helper_pid(), "VmLck"), NULL, 10) > 0);
}

TEST(with_swap_a_limit_of_0_fails_the_open_and_is_named, SWAP)
{
    assert_refused_under(0);
}

TEST(with_swap_a_limit_of_64_kib_fails_the_open_and_is_named, SWAP)
{
    assert_refused_under(64 * KIB);
}

TEST(with_swap_the_flag_or_the_environment_accepts_the_risk, SWAP)
{
    assert_refused_under(0);
    open_probe_with(OPTIONS(.flags = PRIVCALL_ACCEPT_SWAP));
    assert_fully_working();
    close_vault();
    require(setenv("PRIVCALL_ACCEPT", "code-gaps", 1) == 0);
    assert_refused_under(0);
    require(setenv("PRIVCALL_ACCEPT", "swap", 1) == 0);
    open_probe();
    assert_fully_working();
}

static void assert_stays_within_8_mib(void)
{
    REFUSED(ENOMEM, use_heap, 100, 100 * KIB);
    REFUSED(ENOMEM, use_heap, 1, 10 * MIB);
    REFUSED(ENOMEM, file_checksum, file_of_pattern(10 * MIB));
    assert_alive();
}

TEST(with_swap_memory_that_cannot_be_locked_is_not_used, SWAP)
{
    expect_swap(true);
    set_limit(RLIMIT_MEMLOCK, 8 * MIB);
    open_probe();
    IN_CHILD ()
        assert_stays_within_8_mib();
    assert_stays_within_8_mib();
}

static void *hold_briefly(void *unused)
{
    ASK(hold, 100);
    return unused;
}

TEST(with_swap_threads_past_the_limit_wait_their_turn, SWAP)
{
    expect_swap(true);
    set_limit(RLIMIT_MEMLOCK, 2 * MIB);
    open_probe();
    run_threads(20, hold_briefly);
}
