/* How a region's handle starts. Programs have this compiled in, so it can never change. */
#ifndef PRIVCALL_DETAIL_REGION_HEAD_H
#define PRIVCALL_DETAIL_REGION_HEAD_H

#include <stdint.h>

/* Any other method goes to the library, so a new back end works in programs built before it. */
#define PRIVCALL_DETAIL_BY_KEY  1U
#define PRIVCALL_DETAIL_BY_FLAG 2U

struct privcall_detail_region_head {
    uint32_t method;
    uint32_t key_bits; /* in PKRU. One mask for both ways: leave closes all that enter opened. */
    uintptr_t view_offset;
};

/* Inlined even at -O0, and never instrumented for the shadow stack. */
#define PRIVCALL_DETAIL_INLINE                                                                     \
    static __inline__ __attribute__((__always_inline__, __no_instrument_function__))

#define PRIVCALL_DETAIL_HEAD(region)                                                               \
    ((const struct privcall_detail_region_head *)(const void *)(region))

#endif
