#include "host/prompt.h"

#include "base/error.h"
#include "base/macros.h"
#include "base/system_call.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* These would end or stop the program with the echo off. */
static const int caught[] = {SIGHUP,    SIGINT,    SIGQUIT, SIGTERM, SIGTSTP, SIGALRM,
                             SIGVTALRM, SIGPROF,   SIGUSR1, SIGUSR2, SIGPIPE, SIGIO,
                             SIGPWR,    SIGSTKFLT, SIGXCPU, SIGXFSZ};

/* A handler for any other signal may be part of the program's work, and must not end a prompt. */
static bool asks_to_leave(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM ||
           number == SIGTSTP;
}

static struct {
    _Atomic pid_t owner; /* the process that has the prompt; a child of it has none */
    int fd;
    atomic_bool is_hidden; /* `settings` are to be put back */
    atomic_bool is_interrupted;
    bool has_settings;
    struct termios settings; /* as they were when the job first had the foreground */
    struct sigaction actions[PC_COUNT(caught)]; /* the program's own */
} prompt;

/* Only the controlling terminal has a foreground. */
static bool is_in_background(void)
{
    pid_t group = tcgetpgrp(prompt.fd);

    return group > 0 && group != getpgrp();
}

/* In the background, the settings are another job's. */
static void restore_terminal(bool drops_input)
{
    if (!prompt.is_hidden || prompt.owner != getpid() || is_in_background())
        return;
    if (drops_input)
        (void)tcflush(prompt.fd, TCIFLUSH);
    (void)tcsetattr(prompt.fd, TCSANOW, &prompt.settings);
    prompt.is_hidden = false;
}

/* Another thread may call exit() during a prompt. */
__attribute__((destructor)) static void restore_at_exit(void)
{
    restore_terminal(true);
}

static void pass_on(int number);

/* An action that the program has set meanwhile stays. */
static void restore_action(size_t index)
{
    struct sigaction now;

    if (sigaction(caught[index], NULL, &now) == 0 && now.sa_handler == pass_on)
        sigaction(caught[index], &prompt.actions[index], NULL);
}

/* The signal comes again when this returns, and then does what the program meant it to. */
static void pass_on(int number)
{
    int saved_errno = errno;

    if (number != SIGTSTP)
        prompt.is_interrupted = true;
    restore_terminal(true);
    for (size_t i = 0; i < PC_COUNT(caught); i++)
        if (caught[i] == number)
            restore_action(i);
    (void)raise(number);
    errno = saved_errno;
}

static void catch_signals(void)
{
    struct sigaction ours = {.sa_handler = pass_on};

    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < PC_COUNT(caught); i++) {
        struct sigaction now;
        if (sigaction(caught[i], NULL, &now) != 0 || now.sa_handler == SIG_IGN ||
            now.sa_handler == pass_on || (now.sa_handler != SIG_DFL && !asks_to_leave(caught[i])))
            continue;
        prompt.actions[i] = now;
        /* Go demands SA_ONSTACK. It cuts short only those calls that the program's would. */
        ours.sa_flags =
            SA_ONSTACK | (now.sa_handler == SIG_DFL ? SA_RESTART : now.sa_flags & SA_RESTART);
        sigaction(caught[i], &ours, NULL);
    }
}

int pc_prompt_begin(int fd)
{
    /* Nobody types at a pty's master, and its settings are the other side's. */
    if (!isatty(fd) || ioctl(fd, TIOCGPTN, &(unsigned){0}) == 0)
        return 0;
    pid_t self = getpid();
    if (atomic_exchange(&prompt.owner, self) == self)
        return pc_fail(EBUSY, "another thread is reading a line from a terminal");
    prompt.fd = fd;
    prompt.has_settings = false;
    prompt.is_hidden = false;
    prompt.is_interrupted = false;
    return 1;
}

static int hide(void)
{
    struct termios settings = prompt.settings;

    prompt.is_hidden = true;
    catch_signals();
    settings.c_iflag |= ICRNL;
    settings.c_lflag = (settings.c_lflag & ~(tcflag_t)ECHO) | ICANON | ECHONL;
    return tcsetattr(prompt.fd, TCSANOW, &settings) == 0 ? 0 : -errno;
}

int pc_prompt_keep_up(void)
{
    struct termios settings;

    if (prompt.is_interrupted)
        return -EINTR;
    if (is_in_background()) {
        /* A read of nothing stops the job until it is in the foreground, or fails if it cannot. */
        long err = PC_SYSCALL(SYS_read, prompt.fd, &settings, 0);
        if (err < 0 && err != -EAGAIN)
            return (int)err;
    }
    if (tcgetattr(prompt.fd, &settings) != 0)
        return -errno;
    if (!prompt.has_settings)
        prompt.settings = settings;
    prompt.has_settings = true;
    /* A shell puts its own settings back when a job stops. */
    return prompt.is_hidden && (settings.c_lflag & ECHO) == 0 ? 0 : hide();
}

void pc_prompt_end(bool is_complete)
{
    restore_terminal(!is_complete);
    for (size_t i = 0; i < PC_COUNT(caught); i++)
        restore_action(i);
    prompt.owner = 0;
}
