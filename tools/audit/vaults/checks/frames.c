/* Checks that look at registers, in the frames of signals that interrupt a call. */
#include "audit/vaults/checks/checks.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define SIGNALS              200
#define SIGNALS_ON_OWN_STACK 20
#define SIGNAL_PERIOD_US     500

static const struct pc_victim *watched;
static volatile sig_atomic_t frames_seen, frames_wanted;
static volatile sig_atomic_t has_leaked;

/* One shot at a time, so that a slow machine still gets on with the call. */
static void arm_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = SIGNAL_PERIOD_US}, NULL);
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    has_leaked |= pc_frame_has_secret(watched, context);
    if (++frames_seen < frames_wanted)
        arm_timer();
}

static void watch(const struct pc_victim *victim)
{
    watched = victim;
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_timer, .sa_flags = SA_SIGINFO}, NULL);
}

static bool interrupt_calls(const struct pc_victim *victim, int count)
{
    frames_wanted = count;
    arm_timer();
    while (frames_seen < count && !has_leaked)
        pc_victim_call(victim, PC_LONG_CALL);
    return has_leaked;
}

bool pc_try_signal_frames(struct pc_victim *victim)
{
    watch(victim);
    return interrupt_calls(victim, SIGNALS);
}

/* Goes past libc, for a handler that the kernel calls directly and on a stack that it can read. */
bool pc_try_own_handler(struct pc_victim *victim)
{
    static char memory[1 << 16];
    const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    struct {
        void (*handler)(int, siginfo_t *, void *);
        uint64_t flags, restorer, mask;
    } action;

    watch(victim);
    sigaltstack(&stack, NULL);
    syscall(SYS_sigaltstack, &stack, NULL);
    if (syscall(SYS_rt_sigaction, SIGALRM, NULL, &action, sizeof action.mask) != 0)
        pc_give_up("rt_sigaction", strerror(errno));
    action.handler = on_timer;
    action.flags |= SA_ONSTACK;
    syscall(SYS_rt_sigaction, SIGALRM, &action, NULL, sizeof action.mask);
    return interrupt_calls(victim, SIGNALS_ON_OWN_STACK) ||
           pc_has_secret(victim, memory, sizeof memory);
}
