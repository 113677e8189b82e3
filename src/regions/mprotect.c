/*
 * Regions by page protection, which all threads share: the region is open while any is inside.
 *
 *     guard | header, data | guard | struct switch_state | guard
 */
#include "base/error.h"
#include "regions/memory.h"
#include "regions/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define MAX_LISTED 500

/* In ordinary memory. Overwriting it can hang or crash a switch, but not keep the region open. */
struct switch_state {
    pthread_mutex_t lock;
    bool is_open;
};

/* In the header: one entry for each enter that has had no leave yet. */
struct thread_list {
    size_t unlisted; /* those that found the list full */
    size_t end;      /* no entry from here on is in use */
    pthread_t listed[MAX_LISTED];
};

_Static_assert(sizeof(struct thread_list) <= sizeof((struct pc_region_header *)0)->for_backend,
               "the list fits in the header");

static size_t reserved_size(const struct privcall_region *region)
{
    return region->span + 2 * PC_PAGE_SIZE;
}

static struct switch_state *state_of(const struct privcall_region *region)
{
    return (struct switch_state *)(region->base + region->span + PC_PAGE_SIZE);
}

static struct thread_list *threads_inside(const struct privcall_region *region)
{
    return (struct thread_list *)pc_region_header(region)->for_backend;
}

static int set_open(const struct privcall_region *region, bool open)
{
    int closed = region->is_secret ? PROT_NONE : PROT_READ;

    if (mprotect(region->base, region->span, open ? PROT_READ | PROT_WRITE : closed) != 0)
        return pc_fail_errno(errno, "mprotect cannot %s the region", open ? "open" : "close");
    state_of(region)->is_open = open;
    return 0;
}

/* Gives `end` if there is no such entry. 0 finds a free one. */
static size_t find(const struct thread_list *inside, pthread_t thread)
{
    size_t i = 0;

    while (i < inside->end && inside->listed[i] != thread)
        i++;
    return i;
}

static int close_if_empty(const struct privcall_region *region)
{
    struct thread_list *inside = threads_inside(region);

    while (inside->end > 0 && inside->listed[inside->end - 1] == 0)
        inside->end--;
    return inside->end == 0 && inside->unlisted == 0 ? set_open(region, false) : 0;
}

static int add_thread(const struct privcall_region *region)
{
    struct thread_list *inside = threads_inside(region);

    int err = state_of(region)->is_open ? 0 : set_open(region, true);
    if (err != 0)
        return err;
    size_t place = find(inside, 0);
    if (place >= MAX_LISTED) {
        inside->unlisted++;
        return 0;
    }
    inside->listed[place] = pthread_self();
    if (place == inside->end)
        inside->end++;
    return 0;
}

static int remove_thread(const struct privcall_region *region)
{
    struct thread_list *inside = threads_inside(region);

    if (!state_of(region)->is_open)
        return set_open(region, false); /* in case is_open was overwritten */
    size_t place = find(inside, pthread_self());
    if (place < inside->end)
        inside->listed[place] = 0;
    else if (inside->unlisted > 0)
        inside->unlisted--;
    return close_if_empty(region);
}

static int set_inside(const struct privcall_region *region, bool is_inside)
{
    sigset_t signals;

    pc_hold_signals(&signals);
    pthread_mutex_lock(&state_of(region)->lock);
    int err = is_inside ? add_thread(region) : remove_thread(region);
    pthread_mutex_unlock(&state_of(region)->lock);
    pc_release_signals(&signals);
    return err;
}

static int run_inside(const struct privcall_region *region, pc_region_work *work, void *argument)
{
    int err = set_inside(region, true);
    if (err != 0)
        return err;
    err = work(region, argument);
    int leave_err = set_inside(region, false);
    return leave_err != 0 ? leave_err : err;
}

/* The other threads are gone, and would hold the region open for ever. */
static int forget_other_threads(const struct privcall_region *region)
{
    struct thread_list *inside = threads_inside(region);

    int err = set_open(region, true);
    if (err != 0)
        return err;
    inside->unlisted = 0;
    for (size_t i = 0; i < inside->end; i++)
        if (inside->listed[i] != pthread_self())
            inside->listed[i] = 0;
    return close_if_empty(region);
}

static void destroy(const struct privcall_region *region)
{
    pc_region_unreserve(region->base, reserved_size(region));
}

static int create(struct privcall_region *region)
{
    int err = pc_region_reserve(reserved_size(region), &region->base);
    if (err != 0)
        return err;

    /* Zeroes are an unlocked mutex, which is what a child needs, however it was forked. */
    if (mprotect(state_of(region), PC_PAGE_SIZE, PROT_READ | PROT_WRITE) != 0 ||
        madvise(state_of(region), PC_PAGE_SIZE, MADV_WIPEONFORK) != 0)
        err = pc_fail_errno(errno, "cannot map the region");
    /* A size that the limits on memory do not allow should fail here, not at the first enter. */
    if (err == 0)
        err = set_open(region, true);
    if (err == 0)
        err = set_open(region, false);
    if (err != 0)
        destroy(region);
    return err;
}

const struct pc_region_backend pc_mprotect_regions = {
    .name = "mprotect",
    .create = create,
    .destroy = destroy,
    .set_inside = set_inside,
    .run_inside = run_inside,
    .after_fork_in_child = forget_other_threads,
};
