/*
 * The interrupt context, as the paper's chain: each register is sealed with the one before it as
 * its tweak, the first with the context's address, and a zero comes last.
 *
 * tp is the running thread and gp is scratch. Compiled code uses neither, so neither is saved.
 * All of this runs with interrupts off.
 */
#include "instructions.inc"
#include "kernel.h"

#define SAVED 1,2,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

#ifdef UNSEALED
#define SEAL(rd, value, tweak)  mv rd, value
#define UNSEAL(rd, word, tweak) mv rd, word
#else
#define SEAL(rd, value, tweak)  cre KEY_CONTEXT, rd, value, tweak
#define UNSEAL(rd, word, tweak) crd KEY_CONTEXT, rd, word, tweak
#endif

/* Clears each register, so that the handler has no plain value to save on its stack. */
.macro save_context
    csrr gp, sepc
    SEAL(gp, gp, tp)
    sd gp, (tp)
    csrr gp, sepc
    .set place, 1
    .irp n, SAVED, 0
    SEAL(gp, x\n, gp)
    sd gp, place * 8(tp)
    mv gp, x\n
    li x\n, 0
    .set place, place + 1
    .endr
.endm

/* Leaves the chain's last value in gp. */
.macro load_context
    ld gp, (tp)
    UNSEAL(gp, gp, tp)
    csrw sepc, gp
    .set place, 1
    .irp n, SAVED
    ld x\n, place * 8(tp)
    UNSEAL(x\n, x\n, gp)
    mv gp, x\n
    .set place, place + 1
    .endr
    ld gp, place * 8(tp)
    UNSEAL(gp, gp, x31)
.endm

/* The plain key is only ever in t1. */
.macro load_key key, slot
#ifndef UNSEALED
    .irp half, 0, 1
    addi t0, tp, THREAD_KEYS + (\slot + \half) * 8
    ld t1, (t0)
    crd KEY_MASTER, t1, t1, t0
    csrw CSR_KEY(\key, \half), t1
    .endr
    li t1, 0
#endif
.endm

    .text
    .globl trap, resume, draw_thread_keys, seal_first_context
    .balign 4
trap:
    save_context
    la sp, kernel_stack_top
    call handle_trap
/* The keys change only here, where no C function has yet to return. */
resume:
    mv tp, a0
    load_key KEY_RETURN, 0
    load_key KEY_CONTEXT, 2
    li t0, STATUS_SPP | STATUS_SPIE
    csrs sstatus, t0
    load_context
    bnez gp, broken
    sret
broken:
    .irp n, SAVED
    li x\n, 0
    .endr
    la sp, kernel_stack_top
    tail stop_at_broken_chain

/*
 * A key is the master key's encryption of a counter that never repeats. Its tweak is odd, so it is
 * no word's address.
 */
draw_thread_keys:
    .irp slot, 0, 1, 2, 3
    addi t0, a0, THREAD_KEYS + \slot * 8
    li t2, 1
    rdinstret t1
    cre KEY_MASTER, t1, t1, t2
    cre KEY_MASTER, t1, t1, t0
    sd t1, (t0)
    .endr
    ret

/* Turns the plain words in a new thread's context into a chain. Changes the context key. */
seal_first_context:
    mv t3, tp
    mv tp, a0
    load_key KEY_CONTEXT, 2
    mv tp, t3
    mv t0, a0
    addi t3, a0, CONTEXT_WORDS * 8
1:  ld t1, (a0)
    SEAL(t2, t1, t0)
    sd t2, (a0)
    mv t0, t1
    addi a0, a0, 8
    bne a0, t3, 1b
    ret
