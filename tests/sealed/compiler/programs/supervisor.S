    .section .text.entry, "ax"
    .globl start
start:
    la sp, stack_top
    la t0, trap
    csrw stvec, t0
    li t0, 1 << 13 /* turns floating point on */
    csrs sstatus, t0
    tail boot

    .balign 4
trap:
    csrr a0, scause
    tail power_off

    .bss
    .balign 16
    .space 1 << 20
stack_top:
