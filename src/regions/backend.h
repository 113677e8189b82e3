/*
 * A region's handle, and what a back end does for it. Each function that returns int gives 0, or a
 * negative errno through pc_fail().
 *
 * Whatever decides where a region lies, or when it closes, is out of a stray write's reach: the
 * handle is read-only, and what changes is in the header page, inside the region.
 */
#pragma once

#include "base/page.h"

#include <privcall/region.h>

#include <stdatomic.h>
#include <stdbool.h>

struct privcall_region {
    _Alignas(64) struct privcall_detail_region_head head;
    const struct pc_region_backend *backend; /* NULL in a free handle */
    char *base;                              /* of the header page, which the data follows */
    size_t span;                             /* of both, in whole pages */
    size_t capacity;
    int key;
    bool is_secret;
    bool may_swap;
    bool is_lost; /* fork could not give this process a copy */
};

struct pc_region_header {
    _Atomic size_t used; /* how many bytes of the data are allocated */
    _Alignas(16) char for_backend[PC_MIN_PAGE_SIZE - 16];
};

typedef int pc_region_work(const struct privcall_region *region, void *argument);

struct pc_region_backend {
    const char *name;

    /* Maps `span` zeroed and closed bytes between guard pages, and fills in `base` and `head`. */
    int (*create)(struct privcall_region *region);
    void (*destroy)(const struct privcall_region *region);

    /* Enters or leaves the region. It must work in a signal handler. */
    int (*set_inside)(const struct privcall_region *region, bool is_inside);

    /* Does the work with the region open, and then leaves this thread's rights as they were. */
    int (*run_inside)(const struct privcall_region *region, pc_region_work *work, void *argument);

    /* Each optional. They run with signals blocked, and must not use malloc. */
    void (*before_fork)(const struct privcall_region *region);
    void (*after_fork_in_parent)(const struct privcall_region *region);
    int (*after_fork_in_child)(const struct privcall_region *region);

    /* Optional: drops the contents of a region that pc_region_discard() cannot reach. */
    void (*discard)(const struct privcall_region *region);
};

extern const struct pc_region_backend pc_mprotect_regions;
extern const struct pc_region_backend pc_pkey_regions;
extern const struct pc_region_backend pc_smap_regions;

static inline struct pc_region_header *pc_region_header(const struct privcall_region *region)
{
    return (struct pc_region_header *)region->base;
}
