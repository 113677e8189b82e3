/*
 * Regions by SMAP, after SEIMI: the program's half. The process runs in ring 0 of a virtual
 * machine, under the monitor in monitor/.
 *
 * A CPU has one AC flag, which opens every user page. So one region at a time lies in user pages,
 * and the monitor switches the others, in the page tables of the thread that asks.
 */
#include "regions/backend.h"
#include "base/error.h"
#include "regions/smap/entry.h"
#include "regions/smap/requests.h"

#include <errno.h>

/* Gives whether it was open. */
static bool set_open(const struct privcall_region *region, bool open)
{
    if (region->head.method != PRIVCALL_DETAIL_BY_FLAG)
        return PC_SMAP_ASK(PC_SMAP_SWITCH, region->base, open) == 1;

    bool was_open = (pc_smap_read_flags() & PC_SMAP_ACCESS_FLAG) != 0;
    if (open)
        privcall_detail_set_access_flag();
    else
        privcall_detail_clear_access_flag();
    return was_open;
}

static int set_inside(const struct privcall_region *region, bool is_inside)
{
    (void)set_open(region, is_inside);
    return 0;
}

/* Two paths, so that no word on the stack decides during the work whether the region closes. */
static int run_inside(const struct privcall_region *region, pc_region_work *work, void *argument)
{
    if (set_open(region, true))
        return work(region, argument);
    int err = work(region, argument);
    (void)set_open(region, false);
    return err;
}

static void discard(const struct privcall_region *region)
{
    (void)PC_SMAP_ASK(PC_SMAP_DISCARD, region->base);
}

static void destroy(const struct privcall_region *region)
{
    (void)PC_SMAP_ASK(PC_SMAP_DESTROY, region->base);
}

static int create(struct privcall_region *region)
{
    int err = PC_SMAP_ASK(PC_SMAP_COUNT_EXITS) > 0 ? 0 : pc_smap_enter();
    if (err != 0)
        return err;

    long answer = PC_SMAP_ASK(PC_SMAP_CREATE, region->span, !region->is_secret);
    if (answer == -ENOSPC)
        return pc_fail(ENOSPC, "there is room for 31 secret regions, or 15 readable ones; keep "
                               "more data in fewer");
    if (answer < 0)
        return pc_fail_errno((int)-answer, "cannot map the region");
    region->base = (char *)(answer & ~PC_SMAP_HAS_FLAG);
    region->head = (struct privcall_detail_region_head){
        .method = answer & PC_SMAP_HAS_FLAG ? PRIVCALL_DETAIL_BY_FLAG : 0,
        .view_offset = (uintptr_t)PC_SMAP_ASK(PC_SMAP_VIEW_OFFSET, region->base),
    };
    return 0;
}

const struct pc_region_backend pc_smap_regions = {
    .name = "smap",
    .create = create,
    .destroy = destroy,
    .set_inside = set_inside,
    .run_inside = run_inside,
    .discard = discard,
};
