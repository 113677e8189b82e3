/* Set-up routines and the lock. */
#include "support/fixture.h"

TEST(the_lock_refuses_setup_routines_and_no_others)
{
    open_probe();
    ASK(setup_set, 1);
    ASK(setup_set, 2);
    assert_ok(privcall_lock(vault));
    REFUSED(EPERM, setup_set, 3);
    assert_fails(EPERM, privcall(vault, NULL, PROBE_NR_SETUP_SET, 3));
    assert_int_equal(ASK(get), 2);
}

TEST(locking_twice_does_not_unlock)
{
    open_probe();
    assert_ok(privcall_lock(vault));
    assert_ok(privcall_lock(vault));
    REFUSED(EPERM, setup_set, 3);
}

TEST(a_locked_routine_does_not_consume_its_file)
{
    int fd = file_of_pattern(32);

    open_probe();
    assert_ok(privcall_lock(vault));
    REFUSED(EPERM, load_secret, fd, 0);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
}

TEST(a_forked_copy_of_a_locked_vault_is_locked)
{
    open_probe();
    assert_ok(privcall_lock(vault));
    IN_CHILD ()
        REFUSED(EPERM, setup_set, 3);
}

TEST(a_child_locks_only_its_own_copy)
{
    open_probe();
    IN_CHILD () {
        ASK(setup_set, 1);
        assert_ok(privcall_lock(vault));
        REFUSED(EPERM, setup_set, 2);
    }
    ASK(setup_set, 3);
}

TEST(a_setup_routine_waits_for_calls_in_flight)
{
    open_probe();
    pthread_t thread = start_slow_call();
    ASK(setup_hold, 1);
    assert_int_equal(ASK(counter, SETUPS_DISTURBED), 0);
    join_thread(thread);
}

static void *mix_setup_and_other_calls(void *unused)
{
    for (int i = 0; i < 20; i++) {
        ASK(hold, 1);
        ASK(setup_hold, 2);
    }
    return unused;
}

TEST(a_setup_routine_runs_alone_among_threads)
{
    open_probe();
    run_threads(4, mix_setup_and_other_calls);
    assert_int_equal(ASK(counter, HOLDS_FINISHED), 4 * 20 * 2);
    assert_int_equal(ASK(counter, SETUPS_DISTURBED), 0);
}

static void *set_up_until_refused(void *unused)
{
    int err;

    while ((err = probe_setup_hold(vault, NULL, 2)) == 0)
        sleep_ms(3); /* without a gap, set-up routines would keep every other call out */
    assert_int_equal(err, -EPERM);
    return unused;
}

TEST(no_setup_routine_runs_in_any_thread_once_the_lock_returns)
{
    open_probe();
    pthread_t first = start_thread(set_up_until_refused, NULL);
    pthread_t second = start_thread(set_up_until_refused, NULL);
    assert_eventually(ASK(counter, HOLDS_FINISHED) > 2);
    assert_ok(privcall_lock(vault));
    int64_t finished = ASK(counter, HOLDS_FINISHED);
    join_thread(first);
    join_thread(second);
    assert_int_equal(ASK(counter, HOLDS_FINISHED), finished);
}
