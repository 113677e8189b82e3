/*
 * enter_case() loads every register and the flags from `machine`, calls `the_case` on the stack
 * that `machine` names, and stores them all back. `machine` is laid out as in run_cases.c.
 */
#define FLAGS   (machine + 8 * 15)
#define STACK   (machine + 8 * 16)
#define VECTORS (machine + 8 * 17)

.macro each_register operation
    .set place, 0
    .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    \operation mov, \name, (machine + place)
    .set place, place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    \operation movups, xmm\number, (VECTORS + 16 * \number)
    .endr
.endm

.macro load move, name, place
    \move \place(%rip), %\name
.endm

.macro store move, name, place
    \move %\name, \place(%rip)
.endm

    .text
    .globl enter_case, after_case
enter_case:
    .irp name, rbx, rbp, r12, r13, r14, r15
    push %\name
    .endr
    mov %rsp, own_stack(%rip)
    each_register load
    pushq FLAGS(%rip)
    popfq
    mov STACK(%rip), %rsp
    call *the_case(%rip)
after_case:
    mov %rsp, STACK(%rip)
    mov own_stack(%rip), %rsp
    pushfq
    popq FLAGS(%rip)
    pushq $0
    popfq
    each_register store
    .irp name, r15, r14, r13, r12, rbp, rbx
    pop %\name
    .endr
    ret

    .lcomm own_stack, 8
    .section .note.GNU-stack, "", @progbits
