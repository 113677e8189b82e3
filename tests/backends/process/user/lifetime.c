/* The helper lives exactly as long as its program wants it. */
#include "backends/process/helper.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A program with a vault and a standby, which then acts. Returns once the vault is up. */
static pid_t start_program(void (*act)(void))
{
    atomic_bool *is_up = shared_memory(sizeof *is_up);
    pid_t program;

    mark_offspring();
    IN_BACKGROUND (program) {
        open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
        assert_ok(privcall_lock(vault));
        require(count_offspring() >= 3); /* the test, the helper and the standby */
        *is_up = true;
        act();
    }
    assert_eventually(*is_up);
    return program;
}

TEST(close_ends_the_helper_and_its_standby)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    require(count_offspring() >= 2);
    close_vault();
    assert_eventually(count_offspring() == 0);
}

static void fork_and_leave(void)
{
    IN_CHILD ()
        assert_alive();
}

TEST(exit_ends_the_helpers_of_a_program_and_its_child)
{
    assert_passed(start_program(fork_and_leave));
    assert_eventually(count_offspring() == 0);
}

static void become_sleep(void)
{
    require(execl("/bin/sleep", "sleep", "60", (char *)NULL) == 0);
}

TEST(exec_ends_the_helper)
{
    pid_t program = start_program(become_sleep);

    assert_eventually(count_offspring() == 1);
    require(!has_ended(program));
}

static void wait_for_ever(void)
{
    pause();
}

static void spin_in_the_vault(void)
{
    ASK(spin);
}

static void block_in_the_vault(void)
{
    int ends[2];

    require(pipe(ends) == 0);
    ASK(file_checksum, ends[0]);
}

TEST(sigkill_ends_the_helper_whatever_it_is_doing)
{
    static void (*const acts[])(void) = {wait_for_ever, spin_in_the_vault, block_in_the_vault};

    for (size_t i = 0; i < COUNT(acts); i++) {
        pid_t program = start_program(acts[i]);

        sleep_ms(100);
        require(kill(program, SIGKILL) == 0);
        assert_int_equal(wait_status(program), SIGKILL);
        assert_eventually(count_offspring() == 0);
    }
}

TEST(a_child_that_lives_on_does_not_keep_its_parents_helper)
{
    pid_t *helper = shared_memory(sizeof *helper);

    IN_CHILD () {
        open_probe();
        *helper = helper_pid();
        if (fork() == 0 || _Fork() == 0)
            pause();
    }
    assert_eventually(has_ended(*helper));
}

TEST(a_childs_copy_ends_with_the_child_while_the_parent_lives)
{
    mark_offspring();
    open_probe();
    size_t before = count_offspring();
    for (int i = 0; i < 20; i++)
        fork_and_leave();
    assert_eventually(count_offspring() == before);
}

static void *open_in_a_thread(void *unused)
{
    open_probe();
    return unused;
}

TEST(the_helper_outlives_the_thread_that_opened_it)
{
    run_threads(1, open_in_a_thread);
    sleep_ms(200);
    assert_fully_working();
}

static void *carry_on_alone(__attribute__((unused)) void *unused)
{
    sleep_ms(200);
    assert_fully_working();
    _exit(PASSED);
}

TEST(the_helper_outlives_the_main_thread)
{
    IN_CHILD () {
        open_probe();
        start_thread(carry_on_alone, NULL);
        pthread_exit(NULL);
    }
}

TEST(a_killed_helper_gives_eownerdead)
{
    open_probe();
    pid_t helper = helper_pid();
    require(kill(helper, SIGKILL) == 0);
    assert_eventually(has_ended(helper));
    assert_dead();
    IN_CHILD ()
        assert_dead();
    close_vault();
}

static void *hold_until_killed(void *unused)
{
    REFUSED(EOWNERDEAD, hold, UINT32_MAX);
    return unused;
}

TEST(a_helper_killed_in_a_call_gives_eownerdead_at_once)
{
    open_probe();
    pid_t helper = helper_pid();
    pthread_t first = start_thread(hold_until_killed, NULL);
    pthread_t second = start_thread(hold_until_killed, NULL);
    assert_eventually(ASK(counter, HOLDS_STARTED) == 2);

    int64_t start = now_ms();
    require(kill(helper, SIGKILL) == 0);
    join_thread(first);
    join_thread(second);
    assert_in_range(now_ms() - start, 0, 1000);
}

TEST(a_helper_killed_between_calls_is_restarted_unnoticed)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    pid_t helper = helper_pid();
    require(kill(helper, SIGKILL) == 0);
    assert_eventually(has_ended(helper));
    assert_int_not_equal(helper_pid(), helper);
}

static pid_t open_and_stop(uint32_t timeout_ms)
{
    stay_on_one_core(); /* or the next call might first wait for a new lane */
    open_probe_with(OPTIONS(.timeout_ms = timeout_ms));
    pid_t helper = helper_pid();
    stop_process(helper);
    return helper;
}

TEST(a_stopped_helper_gives_etimedout_and_is_ended, SLOW)
{
    pid_t helper = open_and_stop(500);

    REFUSED(ETIMEDOUT, answer);
    assert_eventually(has_ended(helper));
    assert_dead();
}

TEST(a_stopped_helper_does_not_hang_a_file_call, SLOW)
{
    open_and_stop(500);
    REFUSED(ETIMEDOUT, file_checksum, file_holding("", 0));
}

TEST(a_stopped_helper_does_not_hang_fork_past_the_time_out, SLOW)
{
    pid_t helper = open_and_stop(500);

    IN_CHILD ()
        assert_dead();
    close_vault();
    assert_eventually(has_ended(helper));
}

static void *answer_in_the_end(void *unused)
{
    assert_int_equal(ASK(answer), 42);
    return unused;
}

static void assert_fork_returns_and_spares(pid_t helper)
{
    IN_CHILD () {
        assert_dead();
        assert_error_mentions("it may be stopped");
    }
    require(kill(helper, SIGCONT) == 0);
    IN_CHILD ()
        assert_alive();
    assert_int_equal(helper_pid(), helper);
}

TEST(a_stopped_helper_does_not_hang_a_fork_that_has_no_time_out, SLOW)
{
    assert_fork_returns_and_spares(open_and_stop(0));
}

TEST(a_stopped_helper_with_a_call_in_flight_does_not_hang_fork, SLOW)
{
    pid_t helper = open_and_stop(0);
    pthread_t caller = start_thread(answer_in_the_end, NULL);

    sleep_ms(100);
    assert_fork_returns_and_spares(helper);
    join_thread(caller);
}

TEST(a_stopped_helper_does_not_hang_close, SLOW)
{
    pid_t helper = open_and_stop(0);

    close_vault();
    assert_eventually(has_ended(helper));
}

TEST(a_time_out_ends_a_helper_that_spins, SLOW)
{
    open_probe_with(OPTIONS(.timeout_ms = 500));
    pid_t helper = helper_pid();
    REFUSED(ETIMEDOUT, spin);
    assert_eventually(has_ended(helper));
}

/* Grows whenever any thread of the offspring runs. */
static long activity(void)
{
    long sum = 0;

    for (const pid_t *pid = offspring(); *pid; pid++) {
        for (const pid_t *thread = threads_of(*pid); *thread; thread++) {
            sum += strtol(status_of(*thread, "voluntary_ctxt_switches"), NULL, 10);
            sum += status_of(*thread, "State")[0] == 'R' ? now_ms() : 0;
        }
    }
    return sum;
}

TEST(an_idle_helper_never_runs, SLOW)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART, .timeout_ms = PATIENCE_MS));
    assert_ok(privcall_lock(vault));
    call_side_by_side();
    long before_calls = activity();
    for (int i = 0; i < 20000; i++)
        ASK(answer);
    sleep_ms(500);

    long after_calls = activity();
    assert_int_not_equal(after_calls, before_calls);
    sleep_ms(1500);
    assert_int_equal(activity(), after_calls);
}

TEST(an_idle_helper_has_under_1_mib_of_anonymous_memory, SLOW)
{
    open_probe();
    assert_in_range(strtol(status_of(helper_pid(), "RssAnon"), NULL, 10), 1, 1023);
}
