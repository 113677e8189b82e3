/* The set-up phase: set-up routines run alone, and only until the lock. */
#pragma once

#include "abi/frame.h"

#include <stdatomic.h>
#include <stdbool.h>

extern atomic_bool pc_locked;

void pc_setup_lock(void);

struct pc_outcome {
    enum pc_status status; /* PC_DONE, PC_ROUTINE_FAILED or PC_LOCKED */
    int64_t result;
};

static inline struct pc_outcome pc_run_thunk(const struct privcall_routine *routine,
                                             const union privcall_argument *arguments)
{
    int64_t result = routine->thunk(arguments);

    /* The thunk misses a refusal in inline assembly that has no memory clobber. */
    if (__builtin_expect(privcall_failure_count != 0, 0))
        result = privcall_settle_failure(result);
    return (struct pc_outcome){result < 0 && result >= -PC_MAX_ERRNO ? PC_ROUTINE_FAILED : PC_DONE,
                               result};
}

struct pc_outcome pc_setup_run(const struct privcall_routine *routine,
                               const union privcall_argument *arguments);

/* Runs a routine by the rules of the phase. */
static inline struct pc_outcome pc_run_routine(const struct privcall_routine *routine,
                                               const union privcall_argument *arguments)
{
    /* Once locked, no set-up routine runs or ever will, so there is nothing to exclude. */
    if (__builtin_expect(
            !routine->is_setup && atomic_load_explicit(&pc_locked, memory_order_acquire), 1))
        return pc_run_thunk(routine, arguments);
    return pc_setup_run(routine, arguments);
}
