/* Moving the standby forward, learning of a restart, and stateless vaults. */
#include "support/fixture.h"

static void open_and_lock(uint32_t flags)
{
    open_probe_with(OPTIONS(.flags = flags));
    ASK(setup_set, 5);
    ASK(watch_forks);
    assert_ok(privcall_lock(vault));
}

static void crash(void)
{
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
}

TEST(a_restart_goes_back_to_the_last_checkpoint)
{
    open_and_lock(PRIVCALL_RESTART);
    for (int value = 6; value < 12; value++) {
        ASK(set, value);
        assert_ok(privcall_checkpoint(vault, privcall_restarts(vault)));
        ASK(set, 100);
        IN_CHILD () {
            crash();
            assert_int_equal(ASK(get), value);
        }
        crash();
        assert_int_equal(ASK(get), value);
    }
    REFUSED(EPERM, setup_set, 7);
    close_vault();
}

TEST(a_checkpoint_of_a_dead_vault_fails_and_keeps_the_standby)
{
    open_and_lock(PRIVCALL_RESTART);
    ASK(set, 6);
    crash();
    assert_fails(EOWNERDEAD, privcall_checkpoint(vault, privcall_restarts(vault)));
    assert_int_equal(ASK(get), 5);
}

TEST(a_checkpoint_fails_if_a_restart_has_undone_the_change)
{
    open_and_lock(PRIVCALL_RESTART);
    uint32_t restarts = privcall_restarts(vault);
    ASK(set, 6);
    crash();
    assert_int_equal(ASK(get), 5);
    assert_fails(ESTALE, privcall_checkpoint(vault, restarts));
}

TEST(a_checkpoint_needs_the_restart_flag_and_the_lock)
{
    assert_fails(EINVAL, privcall_checkpoint(NULL, 0));
    open_and_lock(0);
    assert_fails(EINVAL, privcall_checkpoint(vault, privcall_restarts(vault)));
    assert_error_mentions("PRIVCALL_RESTART");
    close_vault();
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_fails(EINVAL, privcall_checkpoint(vault, privcall_restarts(vault)));
}

TEST(each_restart_is_counted_and_runs_the_vaults_fork_handler)
{
    open_and_lock(PRIVCALL_RESTART);
    assert_int_equal(ASK(counter, FORKS_AS_CHILD), 0);
    for (uint32_t count = 0; count < 3; count++) {
        assert_int_equal(privcall_restarts(vault), count);
        IN_CHILD ()
            assert_int_equal(privcall_restarts(vault), count);
        crash();
        assert_true(ASK(counter, FORKS_AS_CHILD) > 0);
    }
}

TEST(a_child_that_starts_from_the_standby_counts_a_restart)
{
    open_and_lock(PRIVCALL_RESTART);
    ASK(set, 6);
    crash();
    IN_CHILD () {
        assert_int_equal(ASK(get), 5);
        assert_int_equal(privcall_restarts(vault), 1);
    }
}

TEST(a_stateless_vault_restarts_and_serves_children_and_theirs)
{
    open_and_lock(PRIVCALL_STATELESS);
    IN_CHILD () {
        IN_CHILD ()
            assert_int_equal(ASK(get), 5);
        assert_int_equal(ASK(file_checksum, file_holding("file", 4)), checksum_of("file", 4));
        REFUSED(EPERM, setup_set, 7);
        assert_int_equal(privcall_restarts(vault), 0);
        crash();
        assert_int_equal(ASK(add_shared, 1), 101);
        assert_int_equal(privcall_restarts(vault), 1);
        assert_ok(privcall_checkpoint(vault, privcall_restarts(vault)));
        close_vault();
    }
    IN_CHILD ()
        close_vault();
    crash();
    assert_int_equal(ASK(get), 5);
    assert_int_equal(ASK(add_shared, 0), 101);
    close_vault();
}

static void *call_at_once(void *unused)
{
    assert_int_equal(ASK(get), 5);
    return unused;
}

TEST(threads_of_a_child_may_all_make_its_first_call_to_a_stateless_vault)
{
    open_and_lock(PRIVCALL_STATELESS);
    IN_CHILD () {
        run_threads(4, call_at_once);
        assert_int_equal(privcall_restarts(vault), 0);
    }
}

TEST(a_stateless_vault_may_be_kept_from_children)
{
    open_and_lock(PRIVCALL_STATELESS | PRIVCALL_NO_FORK);
    IN_CHILD ()
        assert_dead();
    crash();
    assert_int_equal(ASK(get), 5);
}
