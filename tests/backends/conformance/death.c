/* Crashes, time-outs, restarts and closing. */
#include "cpu/cpu.h"
#include "support/fixture.h"
#include "support/proc.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#define TIMEOUT_MS 1000

static void assert_ends_only_the_vault(enum probe_crash how)
{
    size_t room = 8;

    open_probe();
    ASK(set, 5);
    REFUSED(EOWNERDEAD, crash, how, 0);
    assert_dead();
    REFUSED(EOWNERDEAD, fill, 1, (char[8]){0}, &room);
    assert_int_equal(room, 0);
    REFUSED(EOWNERDEAD, file_checksum, file_holding("", 0));
    assert_fails(EOWNERDEAD, privcall_lock(vault));
    close_vault();

    open_probe();
    assert_int_equal(ASK(get), 0);
}

TEST(a_segfault_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_SEGV);
}

TEST(abort_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_ABORT);
}

TEST(exit_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_EXIT);
}

TEST(pthread_exit_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_THREAD_EXIT);
}

TEST(a_stack_overflow_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_STACK_OVERFLOW);
}

TEST(a_bad_instruction_ends_only_the_vault, SIGNAL_FRAMES)
{
    assert_ends_only_the_vault(BY_BAD_INSTRUCTION);
}

TEST(a_division_by_zero_ends_only_the_vault_where_it_traps, SIGNAL_FRAMES)
{
    if (PC_CPU_IS_X86) {
        assert_ends_only_the_vault(BY_DIVISION);
    } else {
        open_probe();
        assert_int_equal(ASK(crash, BY_DIVISION, 0), 0);
    }
}

static void *hold_until_it_dies(void *unused)
{
    REFUSED(EOWNERDEAD, hold, UINT32_MAX);
    return unused;
}

static void crash_under_three_threads(void)
{
    pthread_t threads[3];

    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(hold_until_it_dies, NULL);
    assert_eventually(ASK(counter, HOLDS_STARTED) == COUNT(threads));
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
}

TEST(a_crash_fails_the_calls_of_all_threads)
{
    open_probe();
    crash_under_three_threads();
    assert_dead();
}

TEST(a_time_out_ends_the_vault, SLOW)
{
    open_probe_with(OPTIONS(.timeout_ms = TIMEOUT_MS));
    int64_t start = now_ms();
    REFUSED(ETIMEDOUT, spin);
    assert_in_range(now_ms() - start, TIMEOUT_MS - 10, PATIENCE_MS);
    assert_dead();
    close_vault();
    open_probe();
    assert_alive();
}

TEST(a_time_out_is_for_each_call_alone, SLOW)
{
    open_probe_with(OPTIONS(.timeout_ms = TIMEOUT_MS));
    for (int i = 0; i < 6; i++)
        ASK(hold, TIMEOUT_MS / 10);
    sleep_ms(TIMEOUT_MS);
    ASK(hold, TIMEOUT_MS / 10);
}

TEST(a_time_out_covers_a_pipe_that_stays_silent, SLOW)
{
    int ends[2];

    open_probe_with(OPTIONS(.timeout_ms = TIMEOUT_MS));
    require(pipe(ends) == 0);
    REFUSED(ETIMEDOUT, file_checksum, ends[0]);
    assert_dead();
}

TEST(a_time_out_ends_a_stream_half_way_and_what_was_written_stays, SLOW, COMMON)
{
    int to = file_holding("", 0);
    int ends[2];

    open_probe_with(OPTIONS(.timeout_ms = TIMEOUT_MS));
    require(pipe(ends) == 0 && write(ends[1], "abc", 3) == 3);
    REFUSED(ETIMEDOUT, copy_stream, ends[0], to, 2, 0);
    assert_dead();
    assert_file_holds(to, "ab", 2);
}

static int silent[2];

static void *wait_for_a_line(void *unused)
{
    REFUSED(EOWNERDEAD, keep_line, silent[0]);
    return unused;
}

TEST(restart_does_not_wait_for_a_line_that_never_comes)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    require(pipe(silent) == 0 && write(silent[1], "x", 1) == 1);
    pthread_t waiter = start_thread(wait_for_a_line, NULL);
    assert_eventually(poll(&(struct pollfd){silent[0], POLLIN, 0}, 1, 0) == 0);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_alive();
    join_thread(waiter);
}

static void *hold_across_the_pause(void *unused)
{
    ASK(hold, TIMEOUT_MS);
    return unused;
}

/* As a freezer does it: the clock runs on, and the program may well be thawed first. */
TEST(a_pause_of_the_program_and_its_vault_is_no_time_out, SLOW)
{
    _Atomic pid_t *vaults_process = shared_memory(sizeof *vaults_process);
    pid_t program;

    IN_BACKGROUND (program) {
        open_probe_with(OPTIONS(.timeout_ms = 2 * TIMEOUT_MS));
        bool has_helper = strcmp(backend_under_test(), "process") == 0;
        pthread_t caller = start_thread(hold_across_the_pause, NULL);
        assert_eventually(ASK(counter, HOLDS_STARTED) == 1);
        *vaults_process =
            has_helper ? (pid_t)ASK(system_call, SYS_getpid, 0, 0, 0, 0, 0) : getpid();
        join_thread(caller);
    }
    assert_eventually(*vaults_process != 0);
    require(*vaults_process > 1 && kill(*vaults_process, SIGSTOP) == 0 &&
            kill(program, SIGSTOP) == 0);
    sleep_ms(5 * TIMEOUT_MS / 2);
    require(kill(program, SIGCONT) == 0);
    sleep_ms(50);
    (void)kill(*vaults_process, SIGCONT);
    assert_passed(program);
}

static void open_restarting(uint32_t timeout_ms)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART, .timeout_ms = timeout_ms));
    ASK(setup_set, 5);
    assert_ok(privcall_lock(vault));
}

static void assert_rolls_back(enum probe_crash how)
{
    ASK(set, 6);
    REFUSED(EOWNERDEAD, crash, how, 0);
    assert_int_equal(ASK(get), 5);
    REFUSED(EPERM, setup_set, 7);
}

TEST(restart_gives_the_locked_state_again_after_each_crash, SIGNAL_FRAMES)
{
    open_restarting(0);
    for (int how = BY_SEGV; how <= (PC_CPU_IS_X86 ? BY_DIVISION : BY_BAD_INSTRUCTION); how++)
        assert_rolls_back(how);
    assert_fully_working();
    close_vault();
}

/* The next call may come while the vault is still on its way out. */
TEST(restart_never_loses_the_call_after_a_crash_among_threads, SLOW)
{
    int64_t limit = now_ms() + 2000;

    open_restarting(0);
    for (int round = 0; round < 1000 && now_ms() < limit; round++) {
        call_side_by_side();
        assert_rolls_back(BY_SEGV);
    }
}

TEST(restart_follows_a_time_out, SLOW)
{
    open_restarting(TIMEOUT_MS);
    REFUSED(ETIMEDOUT, spin);
    assert_int_equal(ASK(get), 5);
}

TEST(restart_never_gives_an_unlocked_vault)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_dead();
}

TEST(restart_keeps_the_state_of_the_first_lock)
{
    open_restarting(0);
    ASK(set, 6);
    assert_ok(privcall_lock(vault));
    assert_rolls_back(BY_SEGV);
}

TEST(restart_does_not_roll_back_shared_variables)
{
    open_restarting(0);
    ASK(add_shared, 1);
    assert_rolls_back(BY_SEGV);
    assert_int_equal(ASK(add_shared, 0), 101);
}

TEST(restart_works_on_both_sides_of_a_fork)
{
    open_restarting(0);
    ASK(set, 9);
    IN_CHILD () {
        assert_int_equal(ASK(get), 9);
        assert_rolls_back(BY_SEGV);
        close_vault();
    }
    assert_int_equal(ASK(get), 9);
    assert_rolls_back(BY_SEGV);
}

TEST(restart_does_not_repeat_the_calls_of_other_threads)
{
    open_restarting(0);
    crash_under_three_threads();
    assert_int_equal(ASK(counter, HOLDS_STARTED), 0);
}

static void *crash_and_call(void *unused)
{
    for (int i = 0; i < 10; i++) {
        int64_t value;
        int err = probe_get(vault, &value);

        require((err == 0 && value == 5) || (err == -EOWNERDEAD && value == 0));
        REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    }
    return unused;
}

TEST(restart_survives_threads_that_all_crash_it)
{
    open_restarting(0);
    run_threads(4, crash_and_call);
    assert_int_equal(ASK(get), 5);
}

TEST(close_survives_a_crash_in_an_atexit_handler)
{
    open_probe();
    ASK(crash_at_exit);
    close_vault();
    open_probe();
    assert_alive();
}

static size_t count_mappings(void)
{
    size_t count = 0;

    /* The heap is left out: ASan's takes new mappings as it goes. */
    for (const struct mapping *mapping = mappings_of(getpid()); mapping->size; mapping++)
        count += mapping->name[0] != '\0' || mapping->access[3] == 's';
    return count;
}

static void live_and_die(int round)
{
    open_probe_with(OPTIONS(.flags = round & 1 ? PRIVCALL_RESTART : 0));
    assert_ok(privcall_lock(vault));
    if (round & 2)
        REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    else
        assert_alive();
    close_vault();
}

TEST(closing_leaves_no_mapping_descriptor_or_thread)
{
    live_and_die(0);
    size_t mappings = count_mappings();
    size_t descriptors = count_entries("/proc/self/fd");

    for (int round = 0; round < 20; round++)
        live_and_die(round);
    assert_int_equal(count_mappings(), mappings);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    assert_int_equal(count_entries("/proc/self/task"), 1);
}
