/*
 * The interrupt context, as a chain that starts from the context's address and ends with a zero.
 *
 * tp is the running thread and gp is scratch. Compiled code uses neither, so neither is saved.
 * All of this runs with interrupts off.
 */
#include "instructions.inc"
#include "kernel.h"

#define SAVED 1,2,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31

#ifdef UNSEALED
#define SAVE(value, tweak, place) sd value, place
#define LOAD(rd, tweak, place)    ld rd, place
#define LOAD_KEY(key, thread, slot)
#else
#define SAVE(value, tweak, place)   seal_link value, tweak, place
#define LOAD(rd, tweak, place)      unseal_link rd, tweak, place
#define LOAD_KEY(key, thread, slot) load_key key, thread, THREAD_KEYS+slot*8
#endif

/* Clears each register, so that the handler has no plain value to save on its stack. */
.macro save_context
    mv gp, tp
    csrw sscratch, ra
    csrr ra, sepc
    SAVE(ra, gp, 0(tp))
    csrrw ra, sscratch, zero
    .set place, 8
    .irp n, SAVED, 0
    SAVE(x\n, gp, place(tp))
    li x\n, 0
    .set place, place + 8
    .endr
.endm

/* Leaves the chain's last value in gp. */
.macro load_context
    mv gp, tp
    LOAD(ra, gp, 0(tp))
    csrw sepc, ra
    .set place, 8
    .irp n, SAVED
    LOAD(x\n, gp, place(tp))
    .set place, place + 8
    .endr
    csrw sscratch, ra
    LOAD(ra, gp, place(tp))
    mv gp, ra
    csrrw ra, sscratch, zero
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
    LOAD_KEY(KEY_RETURN, tp, 0)
    LOAD_KEY(KEY_CONTEXT, tp, 2)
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
    LOAD_KEY(KEY_CONTEXT, a0, 2)
    mv t0, a0
    addi t3, a0, CONTEXT_WORDS * 8
1:  ld t1, (a0)
    SAVE(t1, t0, 0(a0))
    addi a0, a0, 8
    bne a0, t3, 1b
    ret
