#include "base/write_signals.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

void pc_write_signals_block(struct pc_write_signals *signals)
{
    sigset_t pending;

    sigemptyset(&signals->unwanted);
    sigaddset(&signals->unwanted, SIGPIPE);
    sigaddset(&signals->unwanted, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals->unwanted, &signals->old_mask);
    sigpending(&pending);
    if (sigismember(&pending, SIGPIPE))
        sigdelset(&signals->unwanted, SIGPIPE);
    if (sigismember(&pending, SIGXFSZ))
        sigdelset(&signals->unwanted, SIGXFSZ);
}

void pc_write_signals_discard(const struct pc_write_signals *signals)
{
    int saved_errno = errno;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sigtimedwait(&signals->unwanted, NULL, &(struct timespec){0});
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &signals->old_mask, NULL);
    errno = saved_errno;
}

void pc_write_to_standard_error(const char *line)
{
    struct pollfd output = {STDERR_FILENO, POLLOUT, 0};
    struct pc_write_signals signals;

    if (poll(&output, 1, 0) != 1 || output.revents != POLLOUT)
        return;
    pc_write_signals_block(&signals);
    (void)!write(STDERR_FILENO, line, strlen(line));
    pc_write_signals_discard(&signals);
}
