/* Starts and ends threads and the children of fork and vfork, each with a virtual CPU. */
#include "regions/smap/monitor/monitor.h"

#include <linux/rseq.h>
#include <sched.h>

struct request {
    uint64_t flags, stack, parent_tid, child_tid, tls;
};

static unsigned number_of(const struct pc_smap_thread *thread)
{
    return ((uint64_t)thread - (uint64_t)pc_smap_thread_at(thread->machine, 0)) /
           PC_SMAP_BLOCK_SIZE;
}

static long add_block(struct pc_smap_machine *machine)
{
    struct pc_smap_thread *thread = pc_smap_thread_at(machine, machine->thread_count);

    if (machine->thread_count == PC_SMAP_MAX_THREADS)
        return -EAGAIN;

    long err = PC_SYSCALL(SYS_mprotect, (char *)thread - PC_SMAP_STACK_SIZE,
                          PC_SMAP_STACK_SIZE + sizeof *thread, PROT_READ | PROT_WRITE);
    if (err != 0)
        return err;
    thread->self = thread;
    thread->machine = machine;
    thread->vcpu = -1;
    __asm__("mov %%fs:0x28, %0" : "=r"(thread->canary));
    machine->thread_count++;
    return 0;
}

static void forget_signals(struct pc_smap_thread *thread)
{
    thread->has_signal = thread->has_waiting_mask = false;
    thread->caught.si_signo = thread->sent[0].si_signo = thread->sent[1].si_signo = 0;
}

/* KVM cannot remove a virtual CPU, so one whose thread has ended is used again. Needs the lock. */
long pc_smap_claim_thread(struct pc_smap_machine *machine, struct pc_smap_thread **claimed)
{
    unsigned number = 0;

    while (number < machine->thread_count && pc_smap_thread_at(machine, number)->is_taken)
        number++;

    struct pc_smap_thread *thread = pc_smap_thread_at(machine, number);
    long err = number == machine->thread_count ? add_block(machine) : 0;
    if (err == 0 && thread->vcpu < 0)
        err = pc_smap_create_vcpu(thread, number);
    if (err != 0)
        return err;
    forget_signals(thread);
    memset(thread->root, 0, sizeof thread->root / 2);
    memset(thread->frames, 0, sizeof thread->frames);
    thread->open = 0;
    thread->slots_in_use = 0;
    thread->robust_list = 0;
    thread->has_own_files = thread->is_vfork_child = thread->on_second_tables = false;
    thread->actions = machine->actions;
    thread->signal_stack = (stack_t){0};
    thread->is_taken = true;
    *claimed = thread;
    return 0;
}

static void begin_as_child(struct pc_smap_thread *child, const struct request *request)
{
    child->regs.rax = 0;
    if (request->stack != 0)
        child->regs.rsp = request->stack;
    if (request->flags & CLONE_SETTLS)
        child->fs_base = request->tls;
}

/* A thread starts outside every region. A child of vfork goes on as its parent, so it does not. */
static void inherit(struct pc_smap_thread *child, struct pc_smap_thread *parent, uint64_t flags)
{
    pc_smap_save_vcpu(parent, child);
    child->mask = parent->mask;
    child->has_own_files = !(flags & CLONE_FILES);
    child->actions = flags & CLONE_SIGHAND
                         ? parent->actions
                         : memcpy(child->own_actions, parent->actions, sizeof child->own_actions);
    if (flags & CLONE_VFORK) {
        child->signal_stack = parent->signal_stack;
        child->open = parent->open;
    } else {
        child->regs.rflags &= ~PC_SMAP_ACCESS_FLAG;
    }
}

static long share_memory(struct pc_smap_thread *thread, const struct request *request)
{
    struct pc_smap_thread *child;

    if (thread->has_own_files)
        return -EAGAIN;
    pc_smap_lock(thread->machine);
    long result = pc_smap_claim_thread(thread->machine, &child);
    if (result == 0)
        inherit(child, thread, request->flags);
    pc_smap_unlock(thread->machine);
    if (result != 0)
        return -EAGAIN;

    begin_as_child(child, request);
    child->is_vfork_child = request->flags & CLONE_VFORK;
    /* The monitor's stack ends where the struct begins. */
    result = pc_smap_clone(request->flags | CLONE_SETTLS, child, request->parent_tid,
                           request->child_tid, child);
    if (result < 0 || request->flags & CLONE_VFORK)
        child->is_taken = false;
    return result;
}

/* A virtual machine belongs to one address space, so the child needs a new one. */
static void rebuild(struct pc_smap_thread *thread)
{
    struct pc_smap_machine *machine = thread->machine;

    forget_signals(thread);
    pc_smap_close_vm(machine);
    thread->is_taken = true;
    thread->robust_list = 0;
    thread->has_own_files = thread->is_vfork_child = false;
    thread->actions = memmove(machine->actions, thread->actions, sizeof machine->actions);
    if (pc_smap_create_vm(machine) != 0 || pc_smap_create_vcpu(thread, number_of(thread)) != 0 ||
        pc_smap_test_vcpu(thread) != 0)
        PC_SMAP_GIVE_UP(
            "cannot create a virtual machine for the child of fork; see ulimit -n and -u");
    pc_smap_start_vcpu(thread);
}

static long copy_memory(struct pc_smap_thread *thread, const struct request *request)
{
    /* The child would close the parent's machine, or the parent would sleep with the lock. */
    if (request->flags & CLONE_FILES ||
        (request->flags & CLONE_VFORK && thread->machine->thread_count > 1))
        return -EINVAL;
    pc_smap_save_vcpu(thread, thread);
    pc_smap_lock(thread->machine);
    long result = PC_SYSCALL(SYS_clone, request->flags & ~CLONE_SETTLS, 0, request->parent_tid,
                             request->child_tid);
    if (result == 0) {
        begin_as_child(thread, request);
        rebuild(thread);
    }
    pc_smap_unlock(thread->machine);
    return result;
}

long pc_smap_start_task(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    struct request request = {number == SYS_vfork ? CLONE_VM | CLONE_VFORK | SIGCHLD : SIGCHLD,
                              .stack = 0};

    if (number == SYS_clone)
        memcpy(&request, arguments, sizeof request);
    if (request.flags & CLONE_SETTLS && request.tls >= PC_SMAP_USER_END)
        return -EPERM;
    pc_smap_hold_signals();
    if (thread->has_signal)
        return PC_SMAP_RESTART;

    long result = (request.flags & CLONE_VM ? share_memory : copy_memory)(thread, &request);
    pc_smap_apply_mask(thread);
    return result;
}

long pc_smap_end_task(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    pc_smap_hold_signals();
    if (!thread->has_signal)
        pc_smap_release_mutexes(thread);
    PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, 0, sizeof(uint64_t));
    if (thread->has_signal) {
        pc_smap_hold_signals();
        return PC_SMAP_RESTART;
    }
    if (thread->is_vfork_child)
        return PC_SYSCALL(number, arguments[0]);
    pc_smap_exit((int)arguments[0], &thread->is_taken);
}

/*
 * glibc aborts if a new thread cannot register an area where its parent had one, as a thread that
 * was starting when the process entered the machine had. So it gets one that is never updated.
 */
long pc_smap_rseq(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const int32_t no_cpu = RSEQ_CPU_ID_UNINITIALIZED;

    (void)number;
    if (arguments[0] != thread->fs_base + thread->machine->rseq_offset || (int)arguments[2] != 0)
        return -ENOSYS;
    return pc_smap_write(thread, arguments[0] + offsetof(struct rseq, cpu_id), &no_cpu,
                         sizeof no_cpu);
}
