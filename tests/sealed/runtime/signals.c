/* What a signal does to a program that waits for a stopped vault. */
#include "forms.h"
#include "stall.h"
#include "support/fixture.h"

#include <stdatomic.h>
#include <sys/wait.h>

#define FROM_HANDLER 7

/* Well past the time that a handler waits for the vault. */
#define LONG_STALL_MS 3000

static atomic_int handled;
static sigjmp_buf way_out;

static void use_a_field(void)
{
    require(round_trip(1000, 8, LOW_HALF) == 1000);
}

static void leave(__attribute__((unused)) int number)
{
    _exit(FROM_HANDLER);
}

static void note(int number)
{
    handled = number;
}

static void use_a_field_too(int number)
{
    use_a_field();
    leave(number);
}

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static int status_after(int number, sighandler_t action, void (*body)(void))
{
    struct stall stall = start_stall(number, action, body);

    require(kill(stall.program, number) == 0);
    return finish_stall(stall);
}

TEST(a_signal_whose_default_is_to_end_the_program_does, SLOW)
{
    const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGALRM, SIGUSR1, SIGRTMIN};

    for (size_t i = 0; i < COUNT(numbers); i++)
        assert_int_equal(status_after(numbers[i], SIG_DFL, use_a_field), numbers[i]);
}

TEST(a_handler_gets_to_end_the_program, SLOW)
{
    assert_int_equal(status_after(SIGINT, leave, use_a_field), W_EXITCODE(FROM_HANDLER, 0));
}

TEST(the_signal_ends_the_program_if_its_handler_returns, SLOW)
{
    assert_int_equal(status_after(SIGTERM, note, use_a_field), SIGTERM);
}

TEST(the_signal_ends_the_program_if_its_handler_uses_a_field, SLOW)
{
    assert_int_equal(status_after(SIGHUP, use_a_field_too, use_a_field), SIGHUP);
}

static void use_a_field_again_after_a_jump(void)
{
    (void)sigsetjmp(way_out, 1);
    use_a_field();
}

TEST(the_signal_ends_the_program_if_its_handler_jumps_back_to_a_field, SLOW)
{
    assert_int_equal(status_after(SIGINT, jump_out, use_a_field_again_after_a_jump), SIGINT);
}

static void *use_a_field_in_thread(__attribute__((unused)) void *unused)
{
    use_a_field();
    return NULL;
}

/* The only thread that takes the signal comes last, and so waits for the others to get their lanes.
 */
static void use_a_field_after_a_crowd(void)
{
    sigset_t only = {0};

    sigaddset(&only, SIGTERM);
    require(pthread_sigmask(SIG_BLOCK, &only, NULL) == 0);
    for (int i = 0; i < 3; i++)
        start_thread(use_a_field_in_thread, NULL);
    sleep_ms(200);
    require(pthread_sigmask(SIG_UNBLOCK, &only, NULL) == 0);
    use_a_field();
}

TEST(a_handler_runs_though_its_thread_waits_behind_others, SLOW)
{
    assert_int_equal(status_after(SIGTERM, leave, use_a_field_after_a_crowd),
                     W_EXITCODE(FROM_HANDLER, 0));
}

static void split(void)
{
    if (fork() == 0)
        _exit(0);
}

TEST(a_signal_ends_a_program_that_waits_in_fork, SLOW)
{
    assert_int_equal(status_after(SIGTERM, SIG_DFL, split), SIGTERM);
}

static void fork_and_use_a_field(void)
{
    pid_t child;

    IN_BACKGROUND (child)
        use_a_field();
    require(WTERMSIG(wait_status(child)) == SIGABRT && raise(SIGUSR1) == 0);
    use_a_field();
}

static _Atomic bool *has_forked;

static void note_fork(__attribute__((unused)) int number)
{
    *has_forked = true;
}

TEST(fork_returns_without_the_vault_and_the_parent_keeps_it, SLOW)
{
    has_forked = shared_memory(sizeof *has_forked);
    struct stall stall = start_stall(SIGUSR1, note_fork, fork_and_use_a_field);

    for (int waited = 0; !*has_forked && waited < 3 * PATIENCE_MS; waited += 10)
        sleep_ms(10);
    bool has_returned = *has_forked;
    require(kill(stall.vault, SIGCONT) == 0 && has_returned);
    assert_int_equal(finish_stall(stall), W_EXITCODE(PASSED, 0));
}

static void use_a_field_and_expect_a_signal(void)
{
    use_a_field();
    require(handled != 0);
}

TEST(a_vault_that_goes_on_in_time_is_kept, SLOW)
{
    struct stall stall = start_stall(SIGTERM, note, use_a_field_and_expect_a_signal);

    require(kill(stall.program, SIGTERM) == 0);
    sleep_ms(300);
    require(kill(stall.vault, SIGCONT) == 0);
    assert_int_equal(finish_stall(stall), W_EXITCODE(PASSED, 0));
}

static void ignore_hangups_and_use_a_field(void)
{
    require(signal(SIGHUP, SIG_IGN) != SIG_ERR);
    use_a_field_and_expect_a_signal();
}

TEST(signals_that_would_not_end_the_program_wait_for_the_vault, SLOW)
{
    struct stall stall = start_stall(SIGALRM, note, ignore_hangups_and_use_a_field);

    require(kill(stall.program, SIGALRM) == 0 && kill(stall.program, SIGHUP) == 0);
    require(kill(stall.program, SIGCHLD) == 0 && kill(stall.program, SIGWINCH) == 0);
    sleep_ms(LONG_STALL_MS);
    require(kill(stall.vault, SIGCONT) == 0);
    assert_int_equal(finish_stall(stall), W_EXITCODE(PASSED, 0));
}
