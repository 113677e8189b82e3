/* Blocks signals during an access, and decides when a pending one should end the wait for it. */
#include "signals.h"

#include "access.h"
#include "host/watch.h"

#include <pthread.h>
#include <unistd.h>

/* How long a handler waits for the vault. One that is only slow must not spoil a clean shutdown. */
#define HANDLER_WAIT_MS 2000

static _Thread_local struct pc_sealed_hold *current;
static atomic_int ending_signal;

/*
 * A handler must not interrupt a vault call: its own access could wait for ever, a longjmp would
 * keep the lane, and its frame would put plain values on the stack. A fault cannot be put off.
 */
void pc_sealed_hold_signals(struct pc_sealed_hold *hold, bool is_access)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t held;

    sigfillset(&held);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&held, faults[i]);
    pthread_sigmask(SIG_BLOCK, &held, &hold->before);
    hold->is_access = is_access;
    hold->periods_waited = 0;
    hold->outer = current;
    current = hold;
}

void pc_sealed_release_signals(const struct pc_sealed_hold *hold)
{
    current = hold->outer;
    pthread_sigmask(SIG_SETMASK, &hold->before, NULL);
}

static bool kills_by_default(int number)
{
    switch (number) {
    case SIGCHLD:
    case SIGCONT:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGURG:
    case SIGWINCH:
        return false;
    default:
        return getpid() != 1; /* the kernel spares init */
    }
}

static bool asks_to_end(int number)
{
    return number == SIGTERM || number == SIGINT || number == SIGQUIT || number == SIGHUP;
}

/*
 * A pending signal for which to give the vault up, or 0. One that asks to end counts even if this
 * thread had blocked it: whoever is to take it, by a handler or a signalfd, may be waiting for a
 * lane, or be this very thread.
 */
__attribute__((noinline)) static int find_ending_signal(struct pc_sealed_hold *hold)
{
    struct sigaction action;
    sigset_t pending;
    int request = 0;

    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&pending, number) != 1 || sigaction(number, NULL, &action) != 0 ||
            action.sa_handler == SIG_IGN)
            continue;
        if (action.sa_handler == SIG_DFL && !sigismember(&hold->before, number) &&
            kills_by_default(number))
            return number;
        if (hold->is_access && asks_to_end(number))
            request = number;
    }
    /* Periods are counted, and not the time, since the program may have been stopped too. */
    hold->periods_waited = request != 0 ? hold->periods_waited + 1 : 0;
    return hold->periods_waited > HANDLER_WAIT_MS / PC_WATCH_PERIOD_MS ? request : 0;
}

bool pc_sealed_keeps_waiting(void)
{
    if (current == NULL)
        return true;
    int number = find_ending_signal(current);
    if (number != 0)
        ending_signal = number;
    /* The search has used more of the stack than the access will wipe. */
    pc_sealed_wipe();
    return number == 0;
}

int pc_sealed_ending_signal(void)
{
    return ending_signal;
}
