#define BELOW_31 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
#define KEPT     1,2,8,9,18,19,20,21,22,23,24,25,26,27

    .section .text.entry, "ax"
    .globl start, run_until_trap
start:
    j 1f
    /* A test puts Linux's magic number in this header, to be booted as Linux is. */
    .org 64
1:  .irp n, BELOW_31, 31
    .if \n != 11 /* a1 */
    or a0, a0, x\n
    .endif
    .endr
    la sp, stack_top
    la t0, trapped
    csrw stvec, t0
    tail probe

run_until_trap:
    la t0, caller
    .irp n, KEPT
    sd x\n, \n * 8(t0)
    .endr
    csrw sscratch, a1
    mv x31, a0
    .irp n, BELOW_31, 31
    ld x\n, \n * 8(x31)
    .endr
    sret

    .balign 4
trapped:
    csrw satp, zero
    csrrw x31, sscratch, x31
    .irp n, BELOW_31
    sd x\n, \n * 8(x31)
    .endr
    csrr t0, sscratch
    sd t0, 31 * 8(x31)
    la t0, caller
    .irp n, KEPT
    ld x\n, \n * 8(t0)
    .endr
    ret

    .bss
    .balign 16
caller:
    .space 32 * 8 + 4096
stack_top:
