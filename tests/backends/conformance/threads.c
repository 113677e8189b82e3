/* Calls from many threads, and signals that arrive during calls. */
#include "support/fixture.h"

#include "abi/frame.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>

#define CROWD (PC_MAX_LANES + 32)

static void *meet_seven_others(void *unused)
{
    ASK(meet, 8);
    assert_int_equal(ASK(initial_local), 7);
    return unused;
}

TEST(threads_run_side_by_side_each_with_its_own_tls)
{
    open_probe();
    run_threads(8, meet_seven_others);
}

static void *bump_often(void *unused)
{
    for (int i = 0; i < 500; i++)
        ASK(bump);
    return unused;
}

TEST(a_mutex_guards_state_between_threads)
{
    open_probe();
    run_threads(4, bump_often);
    assert_int_equal(ASK(get), 4 * 500);
}

static void *exchange_own_bytes(void *unused)
{
    static atomic_uint next;
    size_t own = next++;
    size_t size = 1 + own * 23000;
    unsigned char *sent = new_pattern(size + own);
    unsigned char *back = malloc(size);

    require(back);
    for (int i = 0; i < 40; i++) {
        int fd = file_holding(sent + own, 1 + i % size);

        memset(back, 0, size);
        ASK(echo, sent + own, size, back, &(size_t){size});
        require(memcmp(back, sent + own, size) == 0);
        assert_int_equal(ASK(file_checksum, fd), checksum_of(sent + own, 1 + i % size));
        close(fd);
    }
    free(sent);
    free(back);
    return unused;
}

TEST(threads_never_get_each_others_bytes_or_files)
{
    open_probe();
    run_threads(6, exchange_own_bytes);
}

static pthread_barrier_t crowd;

static void *hold_in_a_crowd(void *unused)
{
    pthread_barrier_wait(&crowd);
    ASK(hold, 200);
    return unused;
}

TEST(more_threads_than_lanes_all_get_their_turn)
{
    require(pthread_barrier_init(&crowd, NULL, CROWD) == 0);
    open_probe();
    run_threads(CROWD, hold_in_a_crowd);
    assert_int_equal(ASK(counter, HOLDS_FINISHED), CROWD);
}

static void *bump_once(void *unused)
{
    ASK(bump);
    return unused;
}

TEST(threads_that_come_and_go_use_nothing_up)
{
    open_probe();
    for (int i = 0; i < 2 * CROWD; i++)
        run_threads(1, bump_once);
    assert_int_equal(ASK(get), 2 * CROWD);
}

static void *hold_and_be_cancelled(void *unused)
{
    ASK(hold, 300);
    for (;;)
        pause();
    return unused;
}

TEST(a_thread_cancelled_in_a_call_leaves_the_vault_usable)
{
    open_probe();
    pthread_t thread = start_thread(hold_and_be_cancelled, NULL);
    assert_eventually(ASK(counter, HOLDS_STARTED) == 1);
    require(pthread_cancel(thread) == 0);
    join_thread(thread);
    assert_fully_working();
    close_vault();
}

TEST(close_waits_for_calls_in_other_threads)
{
    open_probe();
    pthread_t thread = start_slow_call();
    privcall_close(vault);
    join_thread(thread);
}

static atomic_int callers_started;

static void *call_during_close(void *routine_spins)
{
    callers_started++;
    int err = routine_spins != NULL ? probe_spin(vault, NULL) : probe_hold(vault, NULL, 500);
    require(err == 0 || err == -EOWNERDEAD || err == -ETIMEDOUT);
    return NULL;
}

static void close_under(size_t count, void *routine_spins)
{
    pthread_t threads[140];

    callers_started = 0;
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(call_during_close, routine_spins);
    assert_eventually(callers_started == (int)count);
    sleep_ms(50);
    privcall_close(vault);
    for (size_t i = 0; i < count; i++)
        join_thread(threads[i]);
}

TEST(close_leaves_no_caller_waiting_for_a_lane)
{
    open_probe();
    close_under(140, NULL);
}

TEST(close_is_safe_while_calls_in_flight_meet_their_time_out, SLOW)
{
    for (int round = 0; round < 5; round++) {
        open_probe_with(OPTIONS(.timeout_ms = 1000));
        close_under(4, "yes");
    }
}

static atomic_int ticks;

static void tick(__attribute__((unused)) int signal)
{
    ticks++;
}

/* Without SA_RESTART, so that every wait in the library sees EINTR. */
static void start_ticking(void)
{
    struct itimerval every_ms = {{0, 1000}, {0, 1000}};

    require(sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL) == 0);
    require(setitimer(ITIMER_REAL, &every_ms, NULL) == 0);
}

TEST(signals_at_1_khz_do_not_disturb_calls, SIGNAL_FRAMES)
{
    unsigned char *bytes = new_pattern(200 * KIB);
    int fd = file_of_pattern(100);

    open_probe();
    int64_t undisturbed = ASK(compute, 1000000);
    start_ticking();
    while (ticks < 300) {
        assert_int_equal(ASK(compute, 1000000), undisturbed);
        ASK(hold, 5);
        ASK(echo, bytes, 200 * KIB, bytes, &(size_t){200 * KIB});
        require(lseek(fd, 0, SEEK_SET) == 0);
        assert_int_equal(ASK(file_checksum, fd), checksum_of(bytes, 100));
    }
    assert_pattern(bytes, 200 * KIB);
    free(bytes);
}

TEST(signals_at_1_khz_do_not_disturb_open_fork_or_close, SIGNAL_FRAMES)
{
    start_ticking();
    for (int round = 0; round < 5 || ticks < 50; round++) {
        open_probe();
        IN_CHILD ()
            assert_alive();
        close_vault();
    }
}

TEST(signals_do_not_stretch_or_cut_a_time_out, SLOW, SIGNAL_FRAMES)
{
    open_probe_with(OPTIONS(.timeout_ms = 1000));
    start_ticking();
    int64_t start = now_ms();
    REFUSED(ETIMEDOUT, spin);
    assert_in_range(now_ms() - start, 990, PATIENCE_MS);
}

/* A child with a vault of its own, in the middle of a call that lasts this long. */
static pid_t start_caller(uint32_t milliseconds)
{
    atomic_bool *is_calling = shared_memory(sizeof *is_calling);
    pid_t child;

    IN_BACKGROUND (child) {
        open_probe();
        *is_calling = true;
        assert_int_equal(ASK(hold, milliseconds), milliseconds);
        assert_alive();
    }
    assert_eventually(*is_calling);
    sleep_ms(50);
    return child;
}

TEST(a_program_stopped_in_a_call_carries_on, SLOW)
{
    pid_t child = start_caller(1000);
    int status;

    require(kill(child, SIGSTOP) == 0);
    require(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    sleep_ms(100);
    require(kill(child, SIGCONT) == 0);
    assert_passed(child);
}

TEST(a_fatal_signal_ends_a_program_in_an_endless_call)
{
    static const int signals[] = {SIGKILL, SIGTERM};

    for (size_t i = 0; i < COUNT(signals); i++) {
        pid_t child = start_caller(UINT32_MAX);

        require(kill(child, signals[i]) == 0);
        assert_int_equal(wait_status(child), signals[i]);
    }
}
