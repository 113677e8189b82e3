/* Each thread's main loop: run the program until the virtual CPU exits, and handle the exit. */
#include "regions/smap/monitor/monitor.h"

#define GENERAL_PROTECTION 13

/* A fault that was on its way when the CPU stopped comes again when its instruction runs again. */
static void drop_events(const struct pc_smap_thread *thread)
{
    const struct kvm_vcpu_events none = {0};

    PC_SYSCALL(SYS_ioctl, thread->vcpu, KVM_SET_VCPU_EVENTS, &none);
}

/* KVM finishes an `in` or `out` at the next run, which would spoil a handler's registers. */
static void finish_port_access(struct pc_smap_thread *thread)
{
    thread->run.immediate_exit = 1;
    PC_SYSCALL(SYS_ioctl, thread->vcpu, KVM_RUN);
}

static void on_other_exit(struct pc_smap_thread *thread)
{
    const siginfo_t fatal = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};

    switch (thread->run.exit_reason) {
    case KVM_EXIT_HLT:
        pc_smap_on_halt(thread);
        break;
    case KVM_EXIT_IO:
        finish_port_access(thread);
        pc_smap_raise(thread, SIGSEGV, SI_KERNEL, 0);
        break;
    case KVM_EXIT_SET_TPR: /* a write to CR8, which does no harm */
        break;
    default: /* the program has wrecked its own CPU, which can run no handler */
        pc_smap_crash(thread, &fatal);
    }
}

static void run_once(struct pc_smap_thread *thread)
{
    /* Unpatched code may set AC, which must not outlast this run. */
    const bool stays_closed = pc_smap_unmap_if_closed(thread);

    thread->run.s.regs.regs = thread->regs;
    thread->run.kvm_dirty_regs = thread->run.kvm_valid_regs = KVM_SYNC_X86_REGS;
    long result = PC_SYSCALL(SYS_ioctl, thread->vcpu, KVM_RUN);
    thread->regs = thread->run.s.regs.regs;
    if (stays_closed)
        thread->regs.rflags &= ~PC_SMAP_ACCESS_FLAG;
    thread->exits++;
    thread->trap_number =
        GENERAL_PROTECTION; /* what a signal's frame shows, if no exception says */
    thread->trap_error = 0;

    if (result != 0 && result != -EINTR && result != -EFAULT && result != -EHWPOISON)
        PC_SMAP_GIVE_UP(
            "KVM_RUN failed; the kernel is out of memory, or a seccomp filter forbids ioctl");
    if (result != 0)
        drop_events(thread);

    /* A system call or an exception leads to a stub that only exits, so rip says which it was.
     * That is also true if a signal stopped the run just before the stub. */
    uint64_t stub = (thread->regs.rip - PC_SMAP_SYSTEM_PAGE) / sizeof *thread->system.stubs;
    if (stub == PC_SMAP_VECTORS)
        pc_smap_on_system_call(thread);
    else if (stub < PC_SMAP_VECTORS)
        pc_smap_on_exception(thread, (unsigned)stub);
    else if (result == 0)
        on_other_exit(thread);
    else if (result != -EINTR)
        pc_smap_on_refused_page(thread);
}

void pc_smap_run(struct pc_smap_thread *thread)
{
    pc_smap_start_vcpu(thread);
    pc_smap_apply_mask(thread);
    for (;;) {
        /* The handler sets both, so a signal after the check still stops the run. */
        thread->run.immediate_exit = 0;
        atomic_signal_fence(memory_order_seq_cst);
        if (thread->has_signal) {
            pc_smap_deliver_caught(thread);
            continue;
        }
        thread->has_waiting_mask = false;
        atomic_store_explicit(&thread->slots_in_use, 0, memory_order_release);
        pc_smap_follow_cpu(thread);
        run_once(thread);
    }
}
