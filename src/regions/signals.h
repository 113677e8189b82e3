/* For work that a signal handler must neither re-enter nor jump out of. */
#pragma once

#include <signal.h>
#include <stddef.h>

/* All but SIGSYS: a filter may answer our system calls with it, and a blocked one is fatal. */
static inline void pc_hold_signals(sigset_t *before)
{
    sigset_t all;

    sigfillset(&all);
    sigdelset(&all, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &all, before);
}

static inline void pc_release_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
