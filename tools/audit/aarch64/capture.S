/*
 * void pc_capture_after(void (*call)(const struct pc_victim *, uint32_t),
 *                       const struct pc_victim *victim, struct registers *registers)
 *
 * Assumes: `registers` is laid out as in registers.c.
 * Guarantees: no instruction changes a register between the call's return and its capture, but
 * for x19, which the call must preserve anyway.
 */
    .text
    .globl pc_capture_after
    .type pc_capture_after, %function
pc_capture_after:
    stp x19, x30, [sp, -16]!
    mov x19, x2
    mov x2, x0
    mov x0, x1
    mov x1, 0
    blr x2

    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\n, [x19], 16
    .endr
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,20,21,22,23,24,25,26,27,28,29
    str x\n, [x19], 8
    .endr
    ldp x19, x30, [sp], 16
    ret
    .size pc_capture_after, . - pc_capture_after

    .section .note.GNU-stack, "", %progbits
