/*
 * Regions: memory that stays closed to the program's own bugs, except around the few instructions
 * that use it. They do not stop an intruder who runs code; a vault does.
 *
 * A function that returns int gives 0 or a negative errno; privcall_error() has the cause in
 * words. Any thread may call. A signal handler may enter, leave and view.
 */
#ifndef PRIVCALL_REGION_H
#define PRIVCALL_REGION_H

#include <privcall/detail/region_head.h>
#include <privcall/privcall.h>
#ifdef __x86_64__
#include <privcall/detail/access_flag.h>
#include <privcall/detail/key_rights.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct privcall_region;

enum privcall_region_kind {
    PRIVCALL_REGION_SECRET = 1,  /* closed to reads and writes; kept out of swap and core dumps */
    PRIVCALL_REGION_READABLE = 2 /* closed to writes; read it through privcall_region_view() */
};

/*
 * Makes a closed region with room for `size` bytes, up to 1 TiB. `options` may be NULL; its
 * `backends`, or else PRIVCALL_REGION_BACKEND, lists pkey, mprotect or smap. The default is pkey
 * where the CPU has protection keys, and otherwise mprotect. On failure *region is NULL.
 */
PRIVCALL_MUST_CHECK int privcall_region_create(struct privcall_region **region, size_t size,
                                               enum privcall_region_kind kind,
                                               const struct privcall_options *options);

/*
 * Gives zeroed bytes that last as long as the region, or NULL. Each call takes a multiple of 16
 * bytes, aligned to 16. The region stays open or closed, as it was.
 */
PRIVCALL_MUST_CHECK void *privcall_region_alloc(struct privcall_region *region, size_t size);

/* Wipes a secret region, and frees either kind. No other thread may be inside. NULL is ignored. */
void privcall_region_destroy(struct privcall_region *region);

/* The name of the back end that guards the region. */
const char *privcall_region_backend(const struct privcall_region *region);

/* What enter and leave call for every back end that they cannot switch inline. */
int privcall_region_switch(struct privcall_region *region, int open);

/*
 * Opens the region to this thread, or on mprotect to all. Do not nest it on one region. If it
 * fails, the region stays closed, so a caller that does not check gets SIGSEGV.
 */
PRIVCALL_DETAIL_INLINE int privcall_region_enter(struct privcall_region *region)
{
#ifdef __x86_64__
    const struct privcall_detail_region_head *head = PRIVCALL_DETAIL_HEAD(region);

    if (__builtin_expect(head->method == PRIVCALL_DETAIL_BY_KEY, 1))
        privcall_detail_write_rights(privcall_detail_read_rights() & ~head->key_bits);
    else if (__builtin_expect(head->method == PRIVCALL_DETAIL_BY_FLAG, 1))
        privcall_detail_set_access_flag();
    else
        return privcall_region_switch(region, 1);
    return 0;
#else
    return privcall_region_switch(region, 1);
#endif
}

/* Closes it again. Harmless in a thread that is not inside. Neither call changes errno. */
PRIVCALL_DETAIL_INLINE int privcall_region_leave(struct privcall_region *region)
{
#ifdef __x86_64__
    const struct privcall_detail_region_head *head = PRIVCALL_DETAIL_HEAD(region);

    if (__builtin_expect(head->method == PRIVCALL_DETAIL_BY_KEY, 1))
        privcall_detail_write_rights(privcall_detail_read_rights() | head->key_bits);
    else if (__builtin_expect(head->method == PRIVCALL_DETAIL_BY_FLAG, 1))
        privcall_detail_clear_access_flag();
    else
        return privcall_region_switch(region, 0);
    return 0;
#else
    return privcall_region_switch(region, 0);
#endif
}

/*
 * Where any thread or signal handler can read `data`, which lies in a readable region, until that
 * is destroyed. For a secret region it gives `data`, which stays closed.
 */
PRIVCALL_DETAIL_INLINE const void *privcall_region_view(const struct privcall_region *region,
                                                        const void *data)
{
    return (const void *)((uintptr_t)data + PRIVCALL_DETAIL_HEAD(region)->view_offset);
}

#ifdef __cplusplus
}
#endif

#endif
