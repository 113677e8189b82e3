/* cpu/keeper.h says what this assumes and guarantees. The page size is always the same here. */
#include <sys/syscall.h>

#define PAGE_SIZE   4096
#define END_OF_USER 0x7ffffffff000
#define WAIT_ALL    0x40000000
#define NO_CHILD    (-10)

    .text
    .balign 128 /* the code is shorter, so it lies in one page */
    .globl pc_keeper_reap
    .hidden pc_keeper_reap
    .type pc_keeper_reap, @function
pc_keeper_reap:
0:  lea 0b(%rip), %rbx
    and $-PAGE_SIZE, %rbx

    xor %edi, %edi
    mov %rbx, %rsi
    mov $SYS_munmap, %eax
    syscall

    lea PAGE_SIZE(%rbx), %rdi
    movabs $END_OF_USER, %rsi
    sub %rdi, %rsi
    mov $SYS_munmap, %eax
    syscall

1:  mov $-1, %edi
    xor %esi, %esi
    mov $WAIT_ALL, %edx
    xor %r10d, %r10d
    mov $SYS_wait4, %eax
    syscall
    cmp $NO_CHILD, %eax
    jne 1b

    xor %edi, %edi
    mov $SYS_exit_group, %eax
    syscall
    .size pc_keeper_reap, . - pc_keeper_reap

    .section .note.GNU-stack, "", @progbits
