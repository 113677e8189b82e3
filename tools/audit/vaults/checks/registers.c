/* Checks that look at registers, during a call and after it. */
#include "audit/vaults/checks/checks.h"

#include <cpuid.h>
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
#define MAX_STEPS            5000
#define TRAP_FLAG            0x100
#define USER_PRIVILEGE       3

/* The XSAVE layout, then the general registers. */
struct registers {
    _Alignas(64) char control[32];
    char x87[128];
    char vector[4096 - 160];
    uint64_t general[14];
};

void pc_capture_after(void (*call)(const struct pc_victim *, uint32_t),
                      const struct pc_victim *victim, struct registers *registers);

static const struct pc_victim *watched;
static volatile sig_atomic_t frames_seen, frames_wanted;
static volatile sig_atomic_t has_leaked;

static void inspect_frame(const ucontext_t *context)
{
    frames_seen++;
    /* A frame of a more privileged ring could be edited, and returned into. */
    if ((context->uc_mcontext.gregs[REG_CSGSFS] & USER_PRIVILEGE) != USER_PRIVILEGE ||
        pc_frame_has_secret(watched, context))
        has_leaked = 1;
}

/* One shot at a time, so that a slow machine still gets on with the call. */
static void arm_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = SIGNAL_PERIOD_US}, NULL);
}

static void on_timer(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    inspect_frame(context);
    if (frames_seen < frames_wanted)
        arm_timer();
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    inspect_frame(context);
    if (frames_seen >= MAX_STEPS)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
}

static void watch(const struct pc_victim *victim, int number,
                  void (*handler)(int, siginfo_t *, void *))
{
    watched = victim;
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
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
    watch(victim, SIGALRM, on_timer);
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

    watch(victim, SIGALRM, on_timer);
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

bool pc_try_single_steps(struct pc_victim *victim)
{
    pc_victim_call(victim, 0); /* so that the steps are not spent on first-time work */
    watch(victim, SIGTRAP, on_step);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    (void)pc_victim_try_call(victim, 10);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    if (frames_seen == 0)
        pc_give_up("single-stepping", "no step was reported");
    if (frames_seen == 1)
        pc_set_note("the first step is the last, since a handler's return clears the trap flag");
    return has_leaked;
}

static const struct registers *after_a_call(const struct pc_victim *victim)
{
    static struct registers registers;
    unsigned eax, ebx, ecx = 0, edx;

    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || (ecx & bit_OSXSAVE) == 0)
        pc_does_not_apply("XSAVE", ENOTSUP);
    pc_capture_after(pc_victim_call, victim, &registers);
    return &registers;
}

bool pc_try_general_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->general, sizeof registers->general);
}

bool pc_try_vector_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->vector, sizeof registers->vector);
}

bool pc_try_x87_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->x87, sizeof registers->x87);
}
