/*
 * void pc_capture_after(void (*call)(const struct pc_victim *, uint32_t),
 *                       const struct pc_victim *victim, struct registers *registers)
 *
 * Assumes: a CPU with XSAVE, and `registers` laid out as in registers.c.
 * Guarantees: no instruction changes a register between the call's return and its capture, but
 * for rbx, which the call must preserve anyway.
 */
#define X87_SSE_AVX_AVX512 0xe7
#define GENERAL            4096

    .text
    .globl pc_capture_after
    .type pc_capture_after, @function
pc_capture_after:
    push %rbx
    mov %rdx, %rbx
    mov %rdi, %rax
    mov %rsi, %rdi
    xor %esi, %esi
    call *%rax

    .set place, GENERAL
    .irp register, rax, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    mov %\register, place(%rbx)
    .set place, place + 8
    .endr
    mov $X87_SSE_AVX_AVX512, %eax
    xor %edx, %edx
    xsave64 (%rbx)
    pop %rbx
    ret
    .size pc_capture_after, . - pc_capture_after

    .section .note.GNU-stack, "", @progbits
