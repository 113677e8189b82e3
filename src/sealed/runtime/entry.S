/*
 * The way in and out of an access.
 *
 * Assumes the C calling convention, and that any register may hold a plain value.
 * Guarantees that the C code finds such values in one frame only, and so cannot spread them; that
 * this frame is zero on return; and that no scratch register but the result holds one then.
 */
#include <cet.h>

/* More than a call uses. A test checks that nothing is written deeper. */
#define WIPED_BYTES 2048

.macro push_and_clear register
    push \register
    .cfi_adjust_cfa_offset 8
    xor \register, \register
.endm

.macro pop_and_wipe register
    mov (%rsp), \register
    movq $0, (%rsp)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
.endm

.macro entry name, is_unseal
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    _CET_ENDBR
    .irp register, %rbp, %rbx, %r12, %r13, %r14, %r15
    push_and_clear \register
    .cfi_rel_offset \register, 0
    .endr
    xor %eax, %eax
    .irp register, %rax, %rcx, %rdx, %rsi, %rdi /* the rest of struct pc_sealed_access */
    push_and_clear \register
    .endr
    .irp register, %r8, %r9, %r10, %r11
    xor \register, \register
    .endr

    mov %rsp, %rdi
    mov $\is_unseal, %esi
    call pc_sealed_access

    pop_and_wipe %rax
    add $32, %rsp
    .cfi_adjust_cfa_offset -32
    .irp register, %r15, %r14, %r13, %r12, %rbx, %rbp
    pop_and_wipe \register
    .cfi_restore \register
    .endr
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    entry privcall_detail_seal, 0
    entry privcall_detail_unseal, 1

    .globl pc_sealed_wipe
    .type pc_sealed_wipe, @function
pc_sealed_wipe:
    .cfi_startproc
    _CET_ENDBR
    sub $WIPED_BYTES, %rsp
    .cfi_adjust_cfa_offset WIPED_BYTES
    mov %rsp, %rdi
    mov $WIPED_BYTES, %ecx
    xor %eax, %eax
    rep stosb
    add $WIPED_BYTES, %rsp
    .cfi_adjust_cfa_offset -WIPED_BYTES
    .irp register, %rdx, %rsi, %r8, %r9, %r10, %r11
    xor \register, \register
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    pxor %xmm\number, %xmm\number
    .endr
    ret
    .cfi_endproc
    .size pc_sealed_wipe, . - pc_sealed_wipe

    .section .note.GNU-stack, "", @progbits
