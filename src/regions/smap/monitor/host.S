/* The monitor's assembly. All of it runs natively, with %fs at the thread's block. */
#include "regions/smap/monitor/offsets.h"

#include <sys/syscall.h>

#define BAD_ADDRESS (-14)

.macro label name
    .globl \name
    .hidden \name
\name:
.endm

    .text

/*
 * long pc_smap_syscall(long number, const uint64_t arguments[6])
 *
 * Guarantees: it never sleeps on a signal that the monitor has caught and not yet delivered. The
 * signal handler moves a thread from between syscall_begin and syscall_end to syscall_restart.
 */
label pc_smap_syscall
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
label pc_smap_syscall_begin
    cmpl $0, %fs:PC_SMAP_THREAD_HAS_SIGNAL
    jne pc_smap_syscall_restart
    syscall
label pc_smap_syscall_end
    ret
label pc_smap_syscall_restart
    mov $PC_SMAP_RESTART, %rax
    ret

/*
 * long pc_smap_copy(void *to, const void *from, size_t size)
 * long pc_smap_touch(void *address), which writes without changing anything
 * long pc_smap_exchange(address, uint32_t expected, uint32_t value), which gives what was there
 *
 * Guarantees: a bad address gives -EFAULT. When one of these three faults, the signal handler moves
 * the thread to pc_smap_fault.
 */
label pc_smap_copy
    mov %rdx, %rcx
    rep movsb
    xor %eax, %eax
    ret
label pc_smap_touch
    lock orb $0, (%rdi)
    xor %eax, %eax
    ret
label pc_smap_exchange
    mov %esi, %eax
    lock cmpxchg %edx, (%rdi)
    ret
label pc_smap_fault
    mov $BAD_ADDRESS, %rax
    ret

/* The monitor's memmove, which is also its memcpy, and its memset. They read nothing else. */
label pc_smap_move
    mov %rdi, %rax
    mov %rdx, %rcx
    mov %rdi, %r8
    sub %rsi, %r8
    cmp %rdx, %r8
    jb 1f
    rep movsb
    ret
1:  lea -1(%rdi, %rdx), %rdi /* backwards, where each step is slow: the odd bytes, then words */
    lea -1(%rsi, %rdx), %rsi
    and $7, %ecx
    std
    rep movsb
    sub $7, %rdi
    sub $7, %rsi
    mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    cld
    ret
label pc_smap_set
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret

/* long pc_smap_clone(flags, stack, parent_tid, child_tid, thread): the child runs `thread`. */
label pc_smap_clone
    mov %rcx, %r10
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  mov %r8, %rdi
    xor %ebp, %ebp
    call pc_smap_run

/* void pc_smap_run_on_own_stack(thread). The monitor's stack ends where `thread` begins. */
label pc_smap_run_on_own_stack
    mov %rdi, %rsp
    xor %ebp, %ebp
    call pc_smap_run

/* void pc_smap_exit(int status, int *is_taken). Assumes blocked signals; needs no stack. */
label pc_smap_exit
    movl $0, (%rsi)
    mov $SYS_exit, %eax
    syscall

/* void pc_smap_return_to(ucontext_t *context), and the return address of our signal handlers. */
label pc_smap_return_to
    mov %rdi, %rsp
label pc_smap_restorer
    mov $SYS_rt_sigreturn, %rax
    syscall

/* Each raises a signal by a fault, which no process can ignore. */
label pc_smap_cause_sigill
    ud2
label pc_smap_cause_sigfpe
    xor %ecx, %ecx
    div %ecx
label pc_smap_cause_sigtrap
    int3
label pc_smap_cause_sigsegv
    hlt

    .section .note.GNU-stack, "", @progbits
