/*
 * Seals and unseals a spill, between any two instructions of a program.
 *
 * Assumes that %rax points at a struct pc_sealed_spill, and that the caller has no red zone.
 * Guarantees that %rax gets the value from that struct, that no other register or flag changes,
 * and that no copy of a register stays on the stack.
 */
#include <cet.h>

/* The offsets in struct pc_sealed_spill. */
#define CALLERS_RAX 0
#define SLOT 8
#define BUFFER 16
#define WORDS 24

/* Key 5, and all eight bytes. */
#define FORM 0x705

/* The registers of SSE, AVX and AVX-512, which the C library may change, and room for them. */
#define VECTOR_COMPONENTS 0xe6
#define VECTOR_BYTES 2752
#define OSXSAVE (1 << 27)

.macro wipe_vectors
    mov %rsp, %rdi
    mov $VECTOR_BYTES, %ecx
    xor %eax, %eax
    rep stosb
.endm

.macro vectors with_xsave, without
    mov $VECTOR_COMPONENTS, %eax
    xor %edx, %edx
    testl $OSXSAVE, features(%rip)
    jz 8f
    \with_xsave (%rsp)
    jmp 9f
8:  \without (%rsp)
9:
.endm

.macro entry name, is_unseal
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    _CET_ENDBR
    pushf
    .cfi_adjust_cfa_offset 8
    .irp register, %rbp, %rbx, %r12, %r13, %rcx, %rdx, %rsi, %rdi, %r8, %r9, %r10, %r11
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
    .endr
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rax, %r12

    cmpl $0, features(%rip)
    jne 1f
    mov $1, %eax
    cpuid
    or $1, %ecx
    mov %ecx, features(%rip)
1:  sub $VECTOR_BYTES, %rsp
    and $-64, %rsp
    wipe_vectors /* xrstor refuses a header with stray bits */
    vectors xsave64, fxsave64

    mov WORDS(%r12), %r13
2:  mov SLOT(%r12), %rsi
    lea -8(%rsi, %r13, 8), %rsi
    mov BUFFER(%r12), %rbx
    lea -8(%rbx, %r13, 8), %rbx
    mov $FORM, %edx
.if \is_unseal
    mov (%rsi), %rdi
    xor %ecx, %ecx
    call privcall_detail_unseal@PLT
    mov %rax, (%rbx)
.else
    mov (%rbx), %rdi
    movq $0, (%rbx)
    call privcall_detail_seal@PLT
    mov SLOT(%r12), %rsi
    mov %rax, -8(%rsi, %r13, 8)
.endif
    dec %r13
    jnz 2b

    vectors xrstor64, fxrstor64
    wipe_vectors
    mov CALLERS_RAX(%r12), %rax
    movq $0, CALLERS_RAX(%r12)
    mov %rbp, %rsp
    .cfi_def_cfa_register %rsp
    .irp register, %r11, %r10, %r9, %r8, %rdi, %rsi, %rdx, %rcx, %r13, %r12, %rbx, %rbp
    mov (%rsp), \register
    movq $0, (%rsp)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
    .endr
    popf
    .cfi_adjust_cfa_offset -8
    movq $0, -8(%rsp) /* the flags may tell the result of a comparison */
    ret
    .cfi_endproc
    .size \name, . - \name
.endm

    .text
    entry privcall_detail_seal_spill, 0
    entry privcall_detail_unseal_spill, 1

    /* What cpuid said, which is slow to ask in a virtual machine. It is 0 until then. */
    .lcomm features, 4

    .section .note.GNU-stack, "", @progbits
