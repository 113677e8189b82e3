/* A stateless vault's copies in a program that forks, and their recovery. */
#include "backends/process/helper.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#define STANDBYS 2

static void open_with(uint32_t flags, uint32_t timeout_ms)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = flags, .timeout_ms = timeout_ms));
    ASK(setup_set, 5);
    assert_ok(privcall_lock(vault));
}

static bool is_helper(pid_t pid)
{
    return strcmp(proc_text(pid, "comm"), PC_HELPER_NAME "\n") == 0;
}

/* Calls `act` on each helper but one, and counts them. */
static size_t for_helpers_but(pid_t spared, void (*act)(pid_t))
{
    pid_t found[64];
    size_t count = 0;

    for (const pid_t *pid = offspring(); *pid && count < COUNT(found); pid++)
        if (*pid != spared && is_helper(*pid))
            found[count++] = *pid;
    for (size_t i = 0; act != NULL && i < count; i++)
        act(found[i]);
    return count;
}

static size_t count_helpers(void)
{
    return for_helpers_but(0, NULL);
}

static void end(pid_t helper)
{
    (void)kill(helper, SIGKILL);
    assert_eventually(has_ended(helper));
}

static void resume(pid_t helper)
{
    (void)kill(helper, SIGCONT);
}

static void limit_processes(pid_t helper, bool is_short)
{
    struct rlimit limit;

    require(prlimit(helper, RLIMIT_NPROC, NULL, &limit) == 0);
    limit.rlim_cur = is_short ? 1 : limit.rlim_max;
    require(prlimit(helper, RLIMIT_NPROC, &limit, NULL) == 0);
}

static void forbid_processes(pid_t helper)
{
    limit_processes(helper, true);
}

static void allow_processes(pid_t helper)
{
    limit_processes(helper, false);
}

TEST(a_child_gets_a_helper_of_two_threads_and_only_at_its_first_call, SLOW)
{
    open_with(PRIVCALL_STATELESS, 0);
    pid_t parents = helper_pid();

    IN_CHILD () {
        assert_int_equal(count_helpers(), 1 + STANDBYS);
        assert_int_not_equal(helper_pid(), parents);
        assert_int_equal(count_helpers(), 2 + STANDBYS);
        assert_int_equal(count_entries(proc_path(helper_pid(), "task")), 2);
    }
    assert_eventually(count_helpers() == 1 + STANDBYS);
    close_vault();
    assert_eventually(count_helpers() == 0);
}

TEST(a_process_that_only_forks_gives_up_its_helper_until_its_next_call, SLOW)
{
    open_with(PRIVCALL_STATELESS, 0);
    pid_t first = helper_pid();

    for (int round = 0; round < 2; round++) {
        assert_int_equal(helper_pid(), first);
        IN_CHILD () {
        }
    }
    IN_CHILD () {
    }
    assert_eventually(has_ended(first));
    assert_int_equal(count_helpers(), STANDBYS);
    assert_int_equal(ASK(get), 5);
    assert_int_equal(privcall_restarts(vault), 0);
}

TEST(a_child_takes_over_the_helper_of_one_that_has_just_ended)
{
    pid_t *helpers = shared_memory(20 * sizeof *helpers);
    bool was_reused = false;

    open_with(PRIVCALL_STATELESS, 0);
    for (int i = 0; i < 20 && !was_reused; i++) {
        IN_CHILD () {
            helpers[i] = helper_pid();
            assert_int_equal(ASK(file_checksum, file_holding("a", 1)), checksum_of("a", 1));
            call_side_by_side();
            if (i != 0 && helpers[i] == helpers[i - 1]) {
                REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
                assert_error_mentions("SIGSEGV");
            }
        }
        was_reused = i != 0 && helpers[i] == helpers[i - 1];
        sleep_ms(200);
    }
    assert_true(was_reused);
}

TEST(standbys_live_as_long_as_any_child_and_no_longer, SLOW)
{
    atomic_bool *is_closed = shared_memory(sizeof *is_closed);
    pid_t child;

    open_with(PRIVCALL_STATELESS, 0);
    IN_BACKGROUND (child) {
        assert_eventually(*is_closed);
        sleep_ms(100);
        assert_int_equal(count_helpers(), STANDBYS);
        assert_int_equal(ASK(get), 5);
    }
    close_vault();
    *is_closed = true;
    assert_passed(child);
    assert_eventually(count_helpers() == 0);
}

static void *keep_busy(void *must_stop)
{
    while (!*(atomic_bool *)must_stop)
        ASK(hold, 2);
    return NULL;
}

TEST(a_child_recovers_from_the_one_busy_copy_that_is_left_in_another_process)
{
    atomic_bool *must_stop = shared_memory(sizeof *must_stop);
    pthread_t threads[3];

    open_with(PRIVCALL_STATELESS, 0);
    pid_t parents = helper_pid();
    pid_t child;
    IN_BACKGROUND (child) {
        ASK(get);
        stop_process(getppid()); /* or its calls would replace the standbys */
        for_helpers_but(parents, end);
        int err = probe_get(vault, NULL);
        resume(getppid());
        assert_ok(err);
        for_helpers_but(parents, end);
        assert_int_equal(ASK(get), 5);
        *must_stop = true;
    }
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(keep_busy, must_stop);
    assert_passed(child);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
}

TEST(a_child_recovers_once_stopped_helpers_go_on, SLOW)
{
    open_with(PRIVCALL_STATELESS, 500);
    IN_CHILD () {
        ASK(get);
        for_helpers_but(0, stop_process);
        for (int call = 0; call < 3; call++)
            REFUSED(ETIMEDOUT, get);
        for_helpers_but(0, resume);
        assert_int_equal(ASK(get), 5);
    }
}

TEST(a_child_recovers_from_a_shortage_of_processes)
{
    open_with(PRIVCALL_STATELESS, 0);
    for_helpers_but(0, forbid_processes);
    IN_CHILD () {
        REFUSED(EAGAIN, get);
        assert_error_mentions("ulimit -u");
        for_helpers_but(0, allow_processes);
        assert_int_equal(ASK(get), 5);
    }
}

static void assert_outlives_each_helper_by_forking_alone(size_t most)
{
    for (int round = 0; round < 4; round++) {
        end(offspring()[0]);
        IN_CHILD ()
            assert_int_equal(ASK(get), 5);
        assert_eventually(count_helpers() <= most);
    }
}

TEST(a_process_that_only_forks_replaces_a_lost_standby, SLOW)
{
    open_with(PRIVCALL_STATELESS, 0);
    assert_outlives_each_helper_by_forking_alone(1 + STANDBYS);
}

TEST(a_process_that_only_forks_restarts_its_vault, SLOW)
{
    open_with(PRIVCALL_RESTART, 0);
    assert_outlives_each_helper_by_forking_alone(2);
}

TEST(a_pool_with_no_copy_left_says_so_at_once)
{
    open_with(PRIVCALL_STATELESS, 600000);
    IN_CHILD () {
        for_helpers_but(0, end);
        REFUSED(EOWNERDEAD, get);
        assert_error_mentions("no copy of the vault is left");
        assert_fails(EOWNERDEAD, privcall_checkpoint(vault, privcall_restarts(vault)));
    }
}

TEST(a_checkpoint_that_fails_does_not_leave_the_older_state_to_come_back)
{
    open_with(PRIVCALL_RESTART, 0);
    ASK(set, 6);
    forbid_processes(helper_pid());
    assert_fails(EAGAIN, privcall_checkpoint(vault, privcall_restarts(vault)));
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_dead();
}

TEST(a_time_out_ends_a_childs_helper_that_spins, SLOW)
{
    open_with(PRIVCALL_STATELESS, 500);
    IN_CHILD () {
        pid_t helper = helper_pid();
        REFUSED(ETIMEDOUT, spin);
        assert_eventually(has_ended(helper));
        assert_int_equal(ASK(get), 5);
    }
}

TEST(a_checkpoint_whose_copy_dies_does_not_leave_the_older_state_either)
{
    open_with(PRIVCALL_RESTART, 0);
    ASK(fail_in_copies, false);
    assert_fails(EAGAIN, privcall_checkpoint(vault, 0));
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_dead();
}

TEST(a_short_time_out_does_not_take_an_idle_copy_for_dead, SLOW)
{
    open_with(PRIVCALL_STATELESS, 300);
    pid_t parents = helper_pid();

    sleep_ms(PC_POOL_POLL_MS * 3 / 2); /* until it looks no more often than it must */
    IN_CHILD () {
        for_helpers_but(parents, end);
        assert_int_equal(ASK(get), 5);
    }
}

TEST(a_copy_whose_fork_handler_hangs_ends_after_the_time_out, SLOW)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_STATELESS, .timeout_ms = 500));
    ASK(fail_in_copies, true);
    assert_fails(ETIMEDOUT, privcall_lock(vault));
    assert_eventually(count_helpers() == 1);
}
