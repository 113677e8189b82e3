/* privcall_line, typed at the program's controlling terminal. The test is the user and the shell.
 */
#include "support/fixture.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <termios.h>

#define CTRL_C         "\003"
#define CTRL_D         "\004"
#define CTRL_Z         "\032"
#define CTRL_BACKSLASH "\034"

static int keyboard; /* and the screen */
static int terminal;
static struct termios usual;

/* Call it in a child, which is not the leader of a process group. */
static void start_session(void)
{
    require(setsid() > 0);
    keyboard = posix_openpt(O_RDWR | O_NOCTTY);
    require(keyboard >= 0 && unlockpt(keyboard) == 0);
    terminal = ioctl(keyboard, TIOCGPTPEER, O_RDWR);
    require(terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0) == 0);
    require(tcgetattr(terminal, &usual) == 0);
    require(signal(SIGTTOU, SIG_IGN) != SIG_ERR && signal(SIGHUP, SIG_IGN) != SIG_ERR);
}

static void begin_job(void)
{
    static const int signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGTSTP,
                                  SIGTTIN, SIGTTOU, SIGALRM, SIGPIPE, SIGUSR1};

    require(setpgid(0, 0) == 0 && tcsetpgrp(terminal, getpid()) == 0);
    for (size_t i = 0; i < COUNT(signals); i++)
        require(signal(signals[i], SIG_DFL) != SIG_ERR);
    require(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    open_probe();
}

static void type(const char *keys)
{
    require(write(keyboard, keys, strlen(keys)) == (ssize_t)strlen(keys));
}

static bool echoes(void)
{
    struct termios now;

    require(tcgetattr(terminal, &now) == 0);
    return (now.c_lflag & ECHO) != 0;
}

static void assert_usual_settings(void)
{
    struct termios now;

    require(tcgetattr(terminal, &now) == 0);
    require(now.c_lflag == usual.c_lflag && now.c_iflag == usual.c_iflag);
}

static void assert_next_bytes(int fd, const char *expected)
{
    char found[64] = "";

    for (size_t have = 0; have < strlen(expected); have++) {
        require(poll(&(struct pollfd){fd, POLLIN, 0}, 1, PATIENCE_MS) == 1);
        require(read(fd, found + have, 1) == 1);
    }
    assert_string_equal(found, expected);
}

/* The shell takes the terminal, and gets a command with nothing before it. */
static void assert_shell_works(void)
{
    require(tcsetpgrp(terminal, getpgrp()) == 0);
    assert_usual_settings();
    type("ls\r");
    assert_next_bytes(terminal, "ls\n");
}

static void assert_prompt_gives(const char *expected)
{
    char line[64] = "";

    ASK(echo_line, terminal, line, &(size_t){sizeof line - 1});
    assert_string_equal(line, expected);
}

TEST(a_typed_line_is_not_echoed_and_can_be_edited)
{
    pid_t job;

    IN_CHILD () {
        start_session();
        IN_BACKGROUND (job) {
            begin_job();
            assert_prompt_gives("hunter2");
        }
        assert_eventually(!echoes());
        type("huntex\177r2\r");
        assert_passed(job);
        assert_shell_works();
        /* The command is the control: the screen does show what is typed at other times. */
        assert_next_bytes(keyboard, "\r\nls\r\n");
    }
}

TEST(a_prompt_works_at_a_raw_terminal_and_leaves_it_raw, COMMON)
{
    pid_t job;

    IN_CHILD () {
        start_session();
        usual.c_lflag &= ~(tcflag_t)ICANON;
        usual.c_iflag &= ~(tcflag_t)ICRNL;
        require(tcsetattr(terminal, TCSANOW, &usual) == 0);
        IN_BACKGROUND (job) {
            begin_job();
            assert_prompt_gives("hunter2");
        }
        assert_eventually(!echoes());
        type("hunter2\r");
        assert_passed(job);
        assert_usual_settings();
    }
}

TEST(ctrl_d_at_a_prompt_gives_enodata, COMMON)
{
    pid_t job;

    IN_CHILD () {
        start_session();
        IN_BACKGROUND (job) {
            begin_job();
            REFUSED(ENODATA, keep_line, terminal);
        }
        assert_eventually(!echoes());
        type(CTRL_D);
        assert_passed(job);
        assert_shell_works();
    }
}

static void assert_ends_the_program(int number, const char *keys)
{
    pid_t job;

    IN_BACKGROUND (job) {
        begin_job();
        ASK(keep_line, terminal);
    }
    assert_eventually(!echoes());
    type(keys);
    if (number != SIGINT && number != SIGQUIT)
        require(kill(job, number) == 0);
    int status = wait_status(job);
    require(WIFSIGNALED(status) && WTERMSIG(status) == number);
    assert_shell_works();
}

TEST(a_signal_that_ends_the_program_at_a_prompt_gives_the_terminal_back, SLOW)
{
    IN_CHILD () {
        start_session();
        assert_ends_the_program(SIGINT, "hunt" CTRL_C);
        assert_ends_the_program(SIGQUIT, "hunt" CTRL_BACKSLASH);
        assert_ends_the_program(SIGTERM, "hunt");
    }
}

TEST(an_alarm_or_other_unhandled_signal_at_a_prompt_gives_the_terminal_back, SLOW, COMMON)
{
    IN_CHILD () {
        start_session();
        assert_ends_the_program(SIGALRM, "hunt");
        assert_ends_the_program(SIGPIPE, "hunt");
        assert_ends_the_program(SIGUSR1, "hunt");
    }
}

static volatile sig_atomic_t interrupts;

static void count_interrupt(__attribute__((unused)) int number)
{
    interrupts += echoes();
}

static void assert_ctrl_c_gives_eintr(int flags)
{
    struct sigaction action = {.sa_handler = count_interrupt, .sa_flags = flags};
    volatile bool *has_failed = shared_memory(sizeof *has_failed);
    pid_t job;

    IN_BACKGROUND (job) {
        begin_job();
        require(sigaction(SIGINT, &action, NULL) == 0);
        REFUSED(EINTR, keep_line, terminal);
        require(interrupts == 1 && sigaction(SIGINT, NULL, &action) == 0);
        require(action.sa_handler == count_interrupt && signal(SIGTERM, SIG_DFL) == SIG_DFL);
        *has_failed = true;
        assert_prompt_gives("again");
    }
    assert_eventually(!echoes());
    type("hunt" CTRL_C);
    assert_eventually(*has_failed && !echoes());
    type("again\r");
    assert_passed(job);
    assert_shell_works();
}

TEST(ctrl_c_at_a_prompt_runs_the_handler_and_gives_eintr)
{
    IN_CHILD () {
        start_session();
        assert_ctrl_c_gives_eintr(0);
        assert_ctrl_c_gives_eintr(SA_RESTART);
    }
}

static void answer_prompt(__attribute__((unused)) int number)
{
    (void)!write(keyboard, "late\r", 5);
}

TEST(a_handled_alarm_with_sa_restart_leaves_a_prompt_alone, COMMON)
{
    struct sigaction action = {.sa_handler = answer_prompt, .sa_flags = SA_RESTART};
    pid_t job;

    IN_CHILD () {
        start_session();
        IN_BACKGROUND (job) {
            begin_job();
            require(sigaction(SIGALRM, &action, NULL) == 0);
            assert_prompt_gives("late");
            require(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
        }
        assert_eventually(!echoes());
        require(kill(job, SIGALRM) == 0);
        assert_passed(job);
    }
}

static int await_stop(pid_t job)
{
    int status;

    require(waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status));
    return WSTOPSIG(status);
}

TEST(a_prompt_takes_nothing_while_its_job_is_stopped_or_in_the_background)
{
    pid_t job;

    IN_CHILD () {
        start_session();
        IN_BACKGROUND (job) {
            begin_job();
            assert_prompt_gives("hunter2");
        }
        assert_eventually(!echoes());
        type("hunt" CTRL_Z);
        assert_int_equal(await_stop(job), SIGTSTP);
        assert_shell_works();

        require(kill(job, SIGCONT) == 0);
        int cause = await_stop(job);
        require(cause == SIGTTIN || cause == SIGTTOU);
        assert_shell_works();

        require(tcsetpgrp(terminal, job) == 0 && kill(job, SIGCONT) == 0);
        assert_eventually(!echoes());
        type("hunter2\r");
        assert_passed(job);
        assert_shell_works();
    }
}

TEST(a_handler_gets_its_signal_in_a_job_that_is_stopped_at_a_prompt, COMMON)
{
    struct sigaction action = {.sa_handler = count_interrupt};
    pid_t job;

    IN_CHILD () {
        start_session();
        IN_BACKGROUND (job) {
            begin_job();
            require(sigaction(SIGTERM, &action, NULL) == 0);
            REFUSED(EINTR, keep_line, terminal);
            require(interrupts > 0);
        }
        assert_eventually(!echoes());
        sleep_ms(20);
        type(CTRL_Z);
        assert_int_equal(await_stop(job), SIGTSTP);
        assert_shell_works();
        /* As with read(), a signal just before the wait lets the job stop once more. */
        siginfo_t change = {.si_code = CLD_STOPPED};
        for (int tries = 0; change.si_code == CLD_STOPPED; tries++) {
            require(tries < 2 && kill(job, SIGTERM) == 0 && kill(job, SIGCONT) == 0);
            require(waitid(P_PID, job, &change, WEXITED | WSTOPPED | WNOWAIT) == 0);
        }
        assert_passed(job);
    }
}

static void *prompt_for_first(void *unused)
{
    assert_prompt_gives("first");
    return unused;
}

TEST(exit_in_another_thread_gives_the_terminal_back, COMMON)
{
    IN_CHILD () {
        start_session();
        IN_CHILD () {
            open_probe();
            start_thread(prompt_for_first, NULL);
            assert_eventually(!echoes());
            exit(PASSED);
        }
        assert_shell_works();
    }
}

TEST(a_second_prompt_at_the_same_time_gives_ebusy, COMMON)
{
    IN_CHILD () {
        start_session();
        open_probe();
        pthread_t first = start_thread(prompt_for_first, NULL);
        assert_eventually(!echoes());
        REFUSED(EBUSY, keep_line, terminal);
        require(!echoes());
        type("first\r");
        join_thread(first);
        assert_shell_works();
    }
}
