/* cpu/keeper.h says what this assumes and guarantees. */
#include <sys/syscall.h>

#define HIGHEST_END_OF_USER (1 << 52)
#define WAIT_ALL            0x40000000
#define ECHILD              10
#define EINVAL              22

    .text
    .balign 128 /* the code is shorter, so it lies in one page */
    .globl pc_keeper_reap
    .hidden pc_keeper_reap
    .type pc_keeper_reap, %function
pc_keeper_reap:
0:  adr x19, 0b
    neg x1, x0
    and x1, x19, x1
    add x19, x1, x0

    mov x0, 0
    mov x8, SYS_munmap
    svc 0

    /* The end is a power of two that depends on the kernel, and munmap refuses a higher one. */
    mov x20, HIGHEST_END_OF_USER
1:  subs x1, x20, x19
    b.ls 2f
    mov x0, x19
    svc 0
    lsr x20, x20, 1
    cmn x0, EINVAL
    b.eq 1b

2:  mov x0, -1
    mov x1, 0
    mov x2, WAIT_ALL
    mov x3, 0
    mov x8, SYS_wait4
    svc 0
    cmn x0, ECHILD
    b.ne 2b

    mov x0, 0
    mov x8, SYS_exit_group
    svc 0
    .size pc_keeper_reap, . - pc_keeper_reap

    .section .note.GNU-stack, "", %progbits
