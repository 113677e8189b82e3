/*
 * Finds and ends a thread's restartable sequence (rseq). With one, the kernel may send the thread
 * to an address that it reads from writable memory, so code with more rights than the program must
 * not have one.
 */
#pragma once

#include "base/system_call.h"

#include <errno.h>
#include <linux/rseq.h>
#include <stdbool.h>
#include <stddef.h>

#define PC_GLIBC_RSEQ_SIGNATURE 0x53053053
#define PC_FIRST_RSEQ_SIZE      32

/* glibc has these from 2.35 on. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));

static inline bool pc_libc_has_rseq(void)
{
    return &__rseq_size != NULL && __rseq_size != 0;
}

static inline long pc_call_rseq_for_libc(int flags)
{
    return PC_SYSCALL(SYS_rseq, (char *)__builtin_thread_pointer() + __rseq_offset,
                      __rseq_size > PC_FIRST_RSEQ_SIZE ? __rseq_size : PC_FIRST_RSEQ_SIZE, flags,
                      PC_GLIBC_RSEQ_SIGNATURE);
}

static inline void pc_give_up_rseq_of_libc(void)
{
    if (pc_libc_has_rseq())
        (void)pc_call_rseq_for_libc(RSEQ_FLAG_UNREGISTER);
}

/*
 * Whether something other than libc has registered an area, which we then cannot end. A thread can
 * have just one, and only to register that same one again gives EBUSY.
 */
static inline bool pc_has_foreign_rseq(void)
{
    struct rseq trial = {0};
    long err = PC_SYSCALL(SYS_rseq, &trial, PC_FIRST_RSEQ_SIZE, 0, PC_GLIBC_RSEQ_SIGNATURE);

    if (err != 0)
        return pc_libc_has_rseq() ? pc_call_rseq_for_libc(0) != -EBUSY : err == -EINVAL;
    PC_SYSCALL(SYS_rseq, &trial, PC_FIRST_RSEQ_SIZE, RSEQ_FLAG_UNREGISTER, PC_GLIBC_RSEQ_SIGNATURE);
    return false;
}
