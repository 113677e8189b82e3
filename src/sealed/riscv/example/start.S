/* The kernel's first instructions. */
#include "kernel.h"

/* The emulator has cleared .bss. The firmware has filled each key register with a random key. */
    .section .text.entry, "ax"
    .globl start, kernel_stack_top
start:
    la sp, kernel_stack_top
    la tp, threads
    la t0, trap
    csrw stvec, t0
    la s1, constructors_start
    la s2, constructors_end
1:  beq s1, s2, 2f
    ld t0, (s1)
    jalr t0
    addi s1, s1, 8
    j 1b
2:  tail boot

/* Serves the boot, and then each trap. */
    .bss
    .balign 16
    .space 2048
kernel_stack_top:
