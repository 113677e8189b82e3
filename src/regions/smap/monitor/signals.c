/*
 * Signals. The kernel has the program's mask and its default and ignored actions, and the monitor's
 * handler in place of each of the program's. That handler notes one signal and blocks the rest,
 * which so stay in the kernel's queues until the loop has delivered the first.
 *
 * SIGSEGV and SIGBUS are always handled and never blocked, since the monitor's copies rely on them.
 * A default action that dumps core is handled too, so that the dump has the program's registers.
 * SIGSYS is left out: seccomp can send it for a call of the monitor's, which must not then go on.
 */
#include "regions/smap/monitor/monitor.h"

#define OWN_SIGNALS (PC_SMAP_SIGNAL(SIGSEGV) | PC_SMAP_SIGNAL(SIGBUS))
#define UNBLOCKABLE (PC_SMAP_SIGNAL(SIGKILL) | PC_SMAP_SIGNAL(SIGSTOP))
#define MASK_SIZE   sizeof(uint64_t)

#define DUMP_CORE                                                                                  \
    (OWN_SIGNALS | PC_SMAP_SIGNAL(SIGQUIT) | PC_SMAP_SIGNAL(SIGILL) | PC_SMAP_SIGNAL(SIGTRAP) |    \
     PC_SMAP_SIGNAL(SIGABRT) | PC_SMAP_SIGNAL(SIGFPE) | PC_SMAP_SIGNAL(SIGXCPU) |                  \
     PC_SMAP_SIGNAL(SIGXFSZ))

_Static_assert(offsetof(struct pc_smap_thread, has_signal) == PC_SMAP_THREAD_HAS_SIGNAL, "host.S");
_Static_assert(offsetof(struct pc_smap_thread, canary) == 0x28, "where the ABI has it");

static bool is_between(greg_t address, const void *start, const void *end)
{
    return address >= (greg_t)start && address < (greg_t)end;
}

/* A thread may queue a fault's record to itself, which arrives as that call returns. */
static bool is_native_fault(const siginfo_t *info, greg_t rip)
{
    return info->si_code > 0 && rip != (greg_t)pc_smap_syscall_end &&
           !(info->si_signo == SIGBUS && info->si_code == BUS_MCEERR_AO);
}

static void on_signal(int number, siginfo_t *info, void *argument)
{
    const bool is_own = PC_SMAP_SIGNAL(number) & OWN_SIGNALS;
    ucontext_t *context = argument;
    greg_t *rip = &context->uc_mcontext.gregs[REG_RIP];
    struct pc_smap_thread *thread;

    __asm__("mov %%fs:0, %0" : "=r"(thread));
    if (is_own && is_native_fault(info, *rip) && is_between(*rip, pc_smap_copy, pc_smap_fault)) {
        thread->fault = *info;
        *rip = (greg_t)pc_smap_fault;
        return;
    }
    if (is_own &&
        is_native_fault(info, *rip)) { /* the monitor's own fault, which now comes again */
        PC_SYSCALL(SYS_rt_sigaction, number, &(struct pc_smap_action){0}, 0, MASK_SIZE);
        return;
    }
    *(is_own ? &thread->sent[number == SIGBUS] : &thread->caught) = *info;
    context->uc_sigmask.__val[0] = ~OWN_SIGNALS;
    thread->has_signal = true;
    thread->run.immediate_exit = 1;
    if (is_between(*rip, pc_smap_syscall_begin, pc_smap_syscall_end))
        *rip = (greg_t)pc_smap_syscall_restart;
}

static bool is_handled(const struct pc_smap_action *action)
{
    return action->handler > (uint64_t)SIG_IGN;
}

static bool dumps_core(int number, const struct pc_smap_action *action)
{
    return action->handler == (uint64_t)SIG_DFL && PC_SMAP_SIGNAL(number) & DUMP_CORE;
}

static bool needs_ours(int number, const struct pc_smap_action *action)
{
    return is_handled(action) || dumps_core(number, action) || PC_SMAP_SIGNAL(number) & OWN_SIGNALS;
}

static long install(int number, const struct pc_smap_action *action)
{
    const uint64_t kept = is_handled(action)
                              ? action->flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)
                              : SA_RESTART;
    const struct pc_smap_action ours = {(uint64_t)on_signal,
                                        kept | SA_SIGINFO | PC_SMAP_SA_RESTORER,
                                        (uint64_t)pc_smap_restorer, UINT64_MAX};

    return PC_SYSCALL(SYS_rt_sigaction, number, needs_ours(number, action) ? &ours : action, 0,
                      MASK_SIZE);
}

/* Setting an action that ignores a signal would drop a pending one, so those are left alone. */
void pc_smap_take_over_signals(struct pc_smap_machine *machine)
{
    for (int number = 1; number <= PC_SMAP_SIGNALS; number++) {
        PC_SYSCALL(SYS_rt_sigaction, number, 0, &machine->actions[number], MASK_SIZE);
        if (needs_ours(number, &machine->actions[number]))
            (void)install(number, &machine->actions[number]);
    }
}

long pc_smap_set_kernel_mask(uint64_t mask)
{
    return pc_smap_syscall(SYS_rt_sigprocmask,
                           (const uint64_t[6]){SIG_SETMASK, (uint64_t)&mask, 0, MASK_SIZE});
}

void pc_smap_hold_signals(void)
{
    PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){~OWN_SIGNALS}, 0, MASK_SIZE);
}

static siginfo_t *deliverable_sent(struct pc_smap_thread *thread)
{
    for (siginfo_t *each = thread->sent; each < thread->sent + 2; each++)
        if (each->si_signo != 0 && !(thread->mask & PC_SMAP_SIGNAL(each->si_signo)))
            return each;
    return NULL;
}

/* Does nothing if a signal has been caught; its delivery calls this again. */
void pc_smap_apply_mask(struct pc_smap_thread *thread)
{
    if (thread->caught.si_signo != 0 || deliverable_sent(thread) != NULL)
        thread->has_signal = true;
    (void)pc_smap_set_kernel_mask(thread->mask & ~OWN_SIGNALS);
}

static struct pc_smap_action take_action(struct pc_smap_thread *thread, int number)
{
    pc_smap_lock(thread->machine);
    const struct pc_smap_action action = thread->actions[number];
    if (is_handled(&action) && action.flags & SA_RESETHAND) {
        thread->actions[number].handler = (uint64_t)SIG_DFL;
        (void)install(number, &thread->actions[number]);
    }
    pc_smap_unlock(thread->machine);
    return action;
}

static void deliver_fault(struct pc_smap_thread *thread, const siginfo_t *info);

static void enter_handler(struct pc_smap_thread *thread, const siginfo_t *info,
                          const struct pc_smap_action *action)
{
    if (!pc_smap_push_frame(thread, info, action)) {
        const siginfo_t failure = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};
        if (info->si_signo == SIGSEGV)
            pc_smap_crash(thread, &failure);
        deliver_fault(thread, &failure);
        return;
    }
    if (thread->has_waiting_mask)
        thread->mask = thread->waiting_mask;
    thread->has_waiting_mask = false;
    thread->mask |=
        action->mask | (action->flags & SA_NODEFER ? 0 : PC_SMAP_SIGNAL(info->si_signo));
    thread->mask &= ~UNBLOCKABLE;
}

static void requeue(const siginfo_t *info)
{
    PC_SYSCALL(SYS_rt_tgsigqueueinfo, PC_SYSCALL(SYS_getpid), PC_SYSCALL(SYS_gettid),
               info->si_signo, info);
}

/* The action or the mask may have changed since the signal was caught. */
static void deliver(struct pc_smap_thread *thread, siginfo_t *slot)
{
    const siginfo_t info = *slot;
    const uint64_t bit = PC_SMAP_SIGNAL(info.si_signo);

    slot->si_signo = 0;
    if (!(bit & OWN_SIGNALS) && !thread->has_waiting_mask && thread->mask & bit) {
        requeue(&info);
        return;
    }

    const struct pc_smap_action action = take_action(thread, info.si_signo);
    if (is_handled(&action))
        enter_handler(thread, &info, &action);
    else if (!needs_ours(info.si_signo, &action))
        requeue(&info);
    else if (dumps_core(info.si_signo, &action) && PC_SYSCALL(SYS_getpid) != 1)
        pc_smap_crash(thread, &info); /* the first process of a namespace ignores it */
}

void pc_smap_deliver_caught(struct pc_smap_thread *thread)
{
    thread->has_signal = false;
    atomic_signal_fence(memory_order_seq_cst);

    siginfo_t *slot = thread->caught.si_signo != 0 ? &thread->caught : deliverable_sent(thread);
    if (slot != NULL)
        deliver(thread, slot);
    pc_smap_apply_mask(thread);
}

/* As in Linux, a fault that is blocked or ignored is fatal. */
static void deliver_fault(struct pc_smap_thread *thread, const siginfo_t *info)
{
    const struct pc_smap_action action = take_action(thread, info->si_signo);

    if (!is_handled(&action) || thread->mask & PC_SMAP_SIGNAL(info->si_signo))
        pc_smap_crash(thread, info);
    thread->refusals = 0;
    enter_handler(thread, info, &action);
    pc_smap_apply_mask(thread);
}

void pc_smap_raise(struct pc_smap_thread *thread, int number, int code, uint64_t address)
{
    siginfo_t info = {.si_signo = number, .si_code = code};

    info.si_addr = (void *)address;
    deliver_fault(thread, &info);
}

void pc_smap_sigreturn(struct pc_smap_thread *thread)
{
    if (!pc_smap_pop_frame(thread)) {
        pc_smap_raise(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    thread->mask &= ~UNBLOCKABLE;
    pc_smap_apply_mask(thread);
}

long pc_smap_sigaction(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const int signal = (int)arguments[0];
    struct pc_smap_action action, old;
    long err = 0;

    (void)number;
    if (signal < 1 || signal > PC_SMAP_SIGNALS || arguments[3] != MASK_SIZE)
        return -EINVAL;
    if (arguments[1] != 0 && pc_smap_read(thread, &action, arguments[1], sizeof action) != 0)
        return -EFAULT;
    pc_smap_lock(thread->machine);
    old = thread->actions[signal];
    if (arguments[1] != 0 && (err = install(signal, &action)) == 0) {
        action.mask &= ~UNBLOCKABLE;
        thread->actions[signal] = action;
    }
    pc_smap_unlock(thread->machine);
    return err != 0 || arguments[2] == 0 ? err
                                         : pc_smap_write(thread, arguments[2], &old, sizeof old);
}

long pc_smap_sigprocmask(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const uint64_t old = thread->mask;
    const int how = (int)arguments[0];
    uint64_t set;

    (void)number;
    if (arguments[3] != MASK_SIZE)
        return -EINVAL;
    if (arguments[1] != 0) {
        if (pc_smap_read(thread, &set, arguments[1], sizeof set) != 0)
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        set = how == SIG_BLOCK ? old | set : how == SIG_UNBLOCK ? old & ~set : set;

        long err = pc_smap_set_kernel_mask(set & ~OWN_SIGNALS);
        if (err != 0)
            return err;
        thread->mask = set & ~UNBLOCKABLE;
        if (deliverable_sent(thread) != NULL)
            thread->has_signal = true;
    }
    return arguments[2] == 0 ? 0 : pc_smap_write(thread, arguments[2], &old, sizeof old);
}
