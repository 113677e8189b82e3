/* The helper's secret pages: what is shared between copies, locked in memory, and wiped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PC_STACK_SIZE (256U << 10)

/* Once, before the filter: shares the PRIVCALL_SHARED pages and sets up the heap. */
int pc_memory_prepare(void);

/*
 * Locks data, heap and stack, which a copy must do again. Without `may_swap`, memory that cannot
 * be locked cannot be allocated either. With it, the helper locks what its limit allows.
 */
int pc_memory_lock(bool may_swap);
int pc_memory_lock_future(void); /* once the channel is mapped, which would not fit */
uint64_t pc_memory_lock_limit(void);

/* After a call: locks what the heap has grown by. */
void pc_memory_lock_new_heap(void);

/* PC_STACK_SIZE bytes above a guard, or NULL. */
void *pc_stack_create(void);
void pc_stack_destroy(void *stack, bool wipe);

/* Keeps count of the copies, so that the shared pages are wiped once all have closed. */
void pc_memory_count_copies(int change);

/* Wipes data, heap and this thread's stack. No other thread may use them. */
_Noreturn void pc_memory_wipe_and_exit(void);
