#include "base/write_signals.h"

#include <errno.h>
#include <pthread.h>

void pc_hush_begin(struct pc_hush *hush)
{
    sigset_t pending;

    sigemptyset(&hush->unwanted);
    sigaddset(&hush->unwanted, SIGPIPE);
    sigaddset(&hush->unwanted, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &hush->unwanted, &hush->blocked);
    sigpending(&pending);
    if (sigismember(&pending, SIGPIPE))
        sigdelset(&hush->unwanted, SIGPIPE);
    if (sigismember(&pending, SIGXFSZ))
        sigdelset(&hush->unwanted, SIGXFSZ);
}

void pc_hush_end(const struct pc_hush *hush)
{
    int saved_errno = errno;
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sigtimedwait(&hush->unwanted, NULL, &(struct timespec){0});
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &hush->blocked, NULL);
    errno = saved_errno;
}
