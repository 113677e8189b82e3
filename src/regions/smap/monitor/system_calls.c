/*
 * The program's system calls. The kernel sees no difference between the program and its monitor, so
 * every argument is vetted, and a call that is in neither table gives ENOSYS.
 */
#include "regions/smap/monitor/monitor.h"

#define SYSCALL_SIZE 2

/* READS: the call only reads there, so a view will do. COPIES: the handler vets it as it reads. */
#define READS(place)  (1U << (place))
#define COPIES(place) (1U << (8 + (place)))

static const struct {
    pc_smap_handler *handler;
    unsigned uses;
} special[] = {
    [SYS_rt_sigaction] = {pc_smap_sigaction, COPIES(1)},
    [SYS_rt_sigprocmask] = {pc_smap_sigprocmask, COPIES(1)},
    [SYS_sigaltstack] = {pc_smap_sigaltstack, COPIES(0)},
    [SYS_arch_prctl] = {pc_smap_arch_prctl, 0},
    [SYS_clone] = {pc_smap_start_task, 0},
    [SYS_fork] = {pc_smap_start_task, 0},
    [SYS_vfork] = {pc_smap_start_task, 0},
    [SYS_exit] = {pc_smap_end_task, 0},
    [SYS_rseq] = {pc_smap_rseq, 0},
    [SYS_set_robust_list] = {pc_smap_robust_list, 0},
    [SYS_get_robust_list] = {pc_smap_robust_list, 0},
    [SYS_execve] = {pc_smap_exec, READS(0) | COPIES(1) | COPIES(2)},
    [SYS_execveat] = {pc_smap_exec, READS(1) | COPIES(2) | COPIES(3)},
    [SYS_open] = {pc_smap_open, READS(0)},
    [SYS_creat] = {pc_smap_open, READS(0)},
    [SYS_openat] = {pc_smap_open, READS(1)},
    [SYS_openat2] = {pc_smap_open, READS(1) | READS(2)},
    [SYS_close] = {pc_smap_use_file, 0},
    [SYS_dup] = {pc_smap_use_file, 0},
    [SYS_dup2] = {pc_smap_use_file, 0},
    [SYS_dup3] = {pc_smap_use_file, 0},
    [SYS_fcntl] = {pc_smap_use_file, 0},
    [SYS_close_range] = {pc_smap_close_range, 0},
    [SYS_unshare] = {pc_smap_unshare, 0},
    [SYS_mmap] = {pc_smap_change_mapping, 0},
    [SYS_munmap] = {pc_smap_change_mapping, 0},
    [SYS_mprotect] = {pc_smap_change_mapping, 0},
    [SYS_mremap] = {pc_smap_change_mapping, 0},
    [SYS_brk] = {pc_smap_brk, 0},
    [SYS_madvise] = {pc_smap_advise, 0},
    [SYS_mlock] = {pc_smap_advise, 0},
    [SYS_mlock2] = {pc_smap_advise, 0},
    [SYS_munlock] = {pc_smap_advise, 0},
    [SYS_mincore] = {pc_smap_advise, 0},
    [SYS_msync] = {pc_smap_advise, 0},
    [SYS_mbind] = {pc_smap_advise, 0},
    [SYS_shmat] = {pc_smap_advise, 0},
    [SYS_readv] = {pc_smap_vectors, COPIES(1)},
    [SYS_writev] = {pc_smap_vectors, COPIES(1)},
    [SYS_preadv] = {pc_smap_vectors, COPIES(1)},
    [SYS_pwritev] = {pc_smap_vectors, COPIES(1)},
    [SYS_preadv2] = {pc_smap_vectors, COPIES(1)},
    [SYS_pwritev2] = {pc_smap_vectors, COPIES(1)},
    [SYS_vmsplice] = {pc_smap_vectors, COPIES(1)},
    [SYS_process_vm_readv] = {pc_smap_vectors, COPIES(1)},
    [SYS_process_vm_writev] = {pc_smap_vectors, COPIES(1)},
    [SYS_sendmsg] = {pc_smap_messages, COPIES(1)},
    [SYS_recvmsg] = {pc_smap_messages, COPIES(1)},
    [SYS_sendmmsg] = {pc_smap_messages, COPIES(1)},
    [SYS_recvmmsg] = {pc_smap_messages, COPIES(1)},
    [SYS_rt_sigsuspend] = {pc_smap_wait, 0},
    [SYS_ppoll] = {pc_smap_wait, 0},
    [SYS_pselect6] = {pc_smap_wait, 0},
    [SYS_epoll_pwait] = {pc_smap_wait, 0},
    [SYS_epoll_pwait2] = {pc_smap_wait, 0},
    [SYS_ioctl] = {pc_smap_ioctl, 0},
    [SYS_setsockopt] = {pc_smap_socket_option, 0},
    [SYS_getsockopt] = {pc_smap_socket_option, 0},
    [SYS_prctl] = {pc_smap_prctl, 0},
    [SYS_seccomp] = {pc_smap_seccomp, 0},
};

/* Every argument is vetted as a pointer, so a number that equals an address in the zone changes. */
static long dispatch(struct pc_smap_thread *thread, uint32_t number)
{
    const struct kvm_regs *regs = &thread->regs;
    uint64_t arguments[6] = {regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9};
    pc_smap_handler *handler = number < PC_COUNT(special) ? special[number].handler : NULL;
    const int uses = handler != NULL ? (int)special[number].uses : pc_smap_plain_call(number);

    if (uses < 0)
        return -ENOSYS;
    for (size_t i = 0; i < 6; i++)
        if (!(uses & COPIES(i)))
            arguments[i] = pc_smap_vet(thread, arguments[i], !(uses & READS(i)));
    return handler != NULL ? handler(thread, number, arguments)
                           : pc_smap_syscall(number, arguments);
}

void pc_smap_on_system_call(struct pc_smap_thread *thread)
{
    struct kvm_regs *regs = &thread->regs;

    regs->rip = regs->rcx;
    pc_smap_set_flags(thread, regs->r11);
    thread->refusals = 0;
    if ((uint32_t)regs->rax == SYS_rt_sigreturn) {
        pc_smap_sigreturn(thread);
        return;
    }

    long result = dispatch(thread, (uint32_t)regs->rax);
    if (result == PC_SMAP_RESTART)
        regs->rip -= SYSCALL_SIZE;
    else
        regs->rax = result;
}
