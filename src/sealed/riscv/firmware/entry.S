/* The two ways into machine mode: reset, and a trap. */
#define FRAME_SIZE (32 * 8)
#define ALL_BUT_SP 1,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

/* The instructions of `trap` from its second reading of minstret round to its first. */
#define UNSEEN_INSTRUCTIONS (6 + 31 + 1 + 2 + 31 + 3)

/* Adding the counter on the way in, and subtracting it on the way out, leaves the firmware out. */
.macro count_instructions how, correction=0
#ifdef SEALED_TRACE
    csrr t0, minstret
1:  auipc t1, %pcrel_hi(instructions_outside)
    ld t2, %pcrel_lo(1b)(t1)
    \how t2, t2, t0
    addi t2, t2, \correction
    sd t2, %pcrel_lo(1b)(t1)
#endif
.endm

    .section .text.entry, "ax"
    .globl reset
/* There is one set of keys and one stack, so every hart but the first stays here. */
reset:
    csrr t0, mhartid
    bnez t0, park
    la sp, stack_top
    csrw mscratch, sp
    la t0, trap
    csrw mtvec, t0
    mv a0, a1
    call boot
    mv a1, a0
    /* Drawing the keys has left parts of them in registers. Zero in a0 is also the hart's id. */
    .irp n, 2, ALL_BUT_SP
    .if \n != 11 /* a1 */
    li x\n, 0
    .endif
    .endr
    mret
park:
    wfi
    j park

/*
 * Assumes nothing of the registers. Returns with each as it was, but for what handle_trap()
 * changes in its array, so no part of a key leaves in one.
 */
    .balign 4
trap:
    csrrw sp, mscratch, sp
    addi sp, sp, -FRAME_SIZE
    .irp n, 0, ALL_BUT_SP
    sd x\n, \n * 8(sp)
    .endr
    addi t0, sp, FRAME_SIZE
    csrrw t0, mscratch, t0
    sd t0, 2 * 8(sp)
    count_instructions add, -UNSEEN_INSTRUCTIONS
    mv a0, sp
    call handle_trap
    count_instructions sub
    .irp n, ALL_BUT_SP, 2
    ld x\n, \n * 8(sp)
    .endr
    mret

    .bss
    .balign 16
    .space 4096
stack_top:
