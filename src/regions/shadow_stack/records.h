/*
 * The shadow of every stack in the process: one record for each address that a frame can have.
 * Since a frame's address alone finds its record, there is no shadow stack pointer to protect, or
 * to mend after longjmp, a signal, an exception or a change of stack.
 */
#pragma once

#include <stdint.h>

#define PC_SHADOW_SIZE (1UL << 30)

/* What a frame pointer points at. */
struct pc_stack_frame {
    const struct pc_stack_frame *caller;
    const void *return_address;
};

struct pc_frame_record {
    struct pc_stack_frame frame;
    const void *function;
    uint64_t entries; /* of that function, less its exits */
};

/* PC_SHADOW_SIZE bytes that start zeroed. */
struct pc_shadow;

/* NULL if the shadow is full. Takes no lock, so any thread or signal handler may call. */
struct pc_frame_record *pc_shadow_record(struct pc_shadow *shadow,
                                         const struct pc_stack_frame *frame);
