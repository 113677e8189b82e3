#include "host/line.h"

#include "base/error.h"
#include "base/system_call.h"
#include "host/prompt.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define TURN_NS (50L * PC_NS_PER_MS)

/* In the kernel's own sets. libc's cannot hold the signals that it keeps for itself. */
#define SIGNAL_BIT(number) (1ULL << ((number)-1))

static const uint64_t all_signals = UINT64_MAX;

int pc_line_check(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    int type = SOCK_STREAM;

    if (flags < 0 || (flags & O_ACCMODE) == O_WRONLY)
        return pc_fail(EBADF, "descriptor %d is not open for reading", fd);
    /* A read of one byte would drop the rest of a datagram. */
    (void)getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type != SOCK_STREAM)
        return pc_fail(EPROTOTYPE, "descriptor %d is a socket, but not of type SOCK_STREAM", fd);
    return 0;
}

/* Gives a count, 0 if none came in time, or a negative errno. It is no cancellation point. */
static int count_ready(int fd, long wait_ns, const uint64_t *mask)
{
    struct pollfd file = {.fd = fd, .events = POLLIN};
    struct timespec wait = {.tv_nsec = wait_ns};
    int count = 0;

    long ready = PC_SYSCALL(SYS_ppoll, &file, 1, &wait, mask, sizeof *mask);
    if (ready <= 0)
        return (int)ready;
    /* An error or the end of the file takes one read to find. */
    return ioctl(fd, FIONREAD, &count) == 0 && count > 0 ? count : 1;
}

/*
 * ppoll() ends at any handler, and does not say at which. So it runs with the restarting signals
 * blocked, which then come between its turns. The interrupting ones are blocked between the turns,
 * so that none is missed.
 */
struct signals {
    uint64_t interrupting; /* those with a handler without SA_RESTART */
    uint64_t restarting;
};

static struct signals sort_signals(void)
{
    struct signals signals = {0};

    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        bool is_libcs_own = sigaction(number, NULL, &action) != 0;
        if (!is_libcs_own && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN))
            continue;
        if (is_libcs_own || (action.sa_flags & SA_RESTART) != 0)
            signals.restarting |= SIGNAL_BIT(number);
        else
            signals.interrupting |= SIGNAL_BIT(number);
    }
    return signals;
}

static int take_turn(const struct pc_line *line, long wait_ns, const uint64_t *mask)
{
    int ready = count_ready(line->fd, wait_ns, mask);

    if (ready < 0 || !line->has_prompt)
        return ready;
    /* The job may have been stopped meanwhile, and the shell may have taken what was ready. */
    int err = pc_prompt_keep_up();
    return err != 0 ? err : count_ready(line->fd, 0, &all_signals);
}

static int wait_in_turns(const struct pc_line *line, struct pc_deadline *deadline)
{
    struct signals signals = sort_signals();
    uint64_t own_mask = 0;
    int ready;

    /* A prompt notes these itself, and they must reach a job that is stopped in the background. */
    if (line->has_prompt)
        signals.interrupting &=
            ~(SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGQUIT) | SIGNAL_BIT(SIGTERM));
    PC_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &signals.interrupting, &own_mask, sizeof own_mask);
    const uint64_t waiting_mask = own_mask | signals.restarting;
    do
        ready = pc_deadline_passed(deadline) ? -ETIMEDOUT : take_turn(line, TURN_NS, &waiting_mask);
    while (ready == 0 && atomic_load(&line->lanes->paused) == 0);
    PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &own_mask, NULL, sizeof own_mask);
    return ready;
}

int pc_line_await(struct pc_line *line, int fd, struct pc_deadline *deadline)
{
    if (fd != line->fd) {
        pc_line_finish(line, true);
        line->fd = fd;
        int begun = pc_prompt_begin(fd);
        if (begun < 0)
            return begun;
        line->has_prompt = begun != 0;
    }
    int ready = take_turn(line, 0, &all_signals);
    if (ready == 0)
        ready = wait_in_turns(line, deadline);
    if (ready == -ETIMEDOUT)
        return pc_fail(ETIMEDOUT, "no whole line came within %u ms; the vault lives on",
                       deadline->timeout_ms);
    return ready < 0 ? pc_fail_errno(-ready, "the wait for a line has ended") : ready;
}

void pc_line_finish(struct pc_line *line, bool is_complete)
{
    if (line->has_prompt)
        pc_prompt_end(is_complete);
    line->has_prompt = false;
}
