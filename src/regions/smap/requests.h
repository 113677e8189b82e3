/* What a program in the virtual machine can ask of its monitor. Private to this project. */
#pragma once

#include "base/system_call.h"

#include <stdint.h>

/* An option that prctl does not have, so that outside the machine a request gives -EINVAL. */
#define PC_SMAP_OPTION 0x534d4150

enum pc_smap_request {
    PC_SMAP_COUNT_EXITS, /* gives how often this thread has come to the monitor, this time too */
    PC_SMAP_CREATE,      /* (span, is readable) gives the base, with PC_SMAP_HAS_FLAG or not */
    PC_SMAP_VIEW_OFFSET, /* (base) */
    PC_SMAP_SWITCH,      /* (base, open) gives whether it was open; for a region without the flag */
    PC_SMAP_DISCARD,     /* (base) drops the contents, and keeps the addresses */
    PC_SMAP_DESTROY,     /* (base) */
};

#define PC_SMAP_HAS_FLAG 1

#define PC_SMAP_ACCESS_FLAG (1UL << 18) /* AC, in the flags register */

/* gcc 12 lets its builtin for this disturb the stack. */
static inline uint64_t pc_smap_read_flags(void)
{
    uint64_t flags;

    __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; pop %0; lea 128(%%rsp), %%rsp" : "=r"(flags));
    return flags;
}

#define PC_SMAP_ASK(...) PC_SYSCALL(SYS_prctl, PC_SMAP_OPTION, __VA_ARGS__)
