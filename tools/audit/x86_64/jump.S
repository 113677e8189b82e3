/* The two ends of a jump into code that may open a key. See jump.h. */
#include "codescan/safe_sequences.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#define SAVED(index)   (8 * (index))(%rsp) /* in a gregset_t */
#define AT_RSP         15
#define AT_RIP         16
#define AT_FLAGS       17
#define RSEQ_SIGNATURE 0x53053053 /* glibc's */

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

    .text
/* void pc_load_and_jump(const gregset_t) */
function pc_load_and_jump
    mov %rdi, %rsp
    mov SAVED(AT_RIP), %rax
    mov %rax, target(%rip)
    .set index, 0
    .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx
    mov SAVED(index), %\register
    .set index, index + 1
    .endr
    lea SAVED(AT_FLAGS), %rsp
    popf
    mov SAVED(AT_RSP - AT_FLAGS - 1), %rsp
    jmp *target(%rip)

/* Assumes nothing of any register, and hands them all to pc_inspect_after_jump(). */
    .long RSEQ_SIGNATURE
function pc_after_jump
    lea stack_top(%rip), %rsp
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rax
    push %\register
    .endr
    push $0
    popf
    sub $512, %rsp
    fxsave64 (%rsp)
    mov $SYS_arch_prctl, %eax
    mov $ARCH_SET_FS, %edi
    mov pc_real_thread_pointer(%rip), %rsi
    syscall
    mov %rsp, %rdi
    mov $(512 + 16 * 8), %esi
    call pc_inspect_after_jump

/* The same bytes as a region's switch. Given a vault's key, they fault with that key open. */
    .balign 16
function pc_checked_wrpkru
    .byte PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK
    ud2

    .bss
    .balign 16
    .skip 1 << 16
stack_top:
target:
    .skip 8

    .section .note.GNU-stack, "", @progbits
