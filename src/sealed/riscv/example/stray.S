/* The stray accesses that stand in for a bug, and a loop that notices an edited context. */
    .text
    .globl stray_read, stray_write, count_twice
stray_read:
    ld a0, (a0)
    ret

stray_write:
    sd a1, (a0)
    ret

/* Counts in two registers, far apart in the context, and returns if ever they differ. */
count_twice:
    li a0, 0
    li t6, 0
1:  addi a0, a0, 1
    addi t6, t6, 1
    beq a0, t6, 1b
    ret
