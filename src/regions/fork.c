/* The fork handlers. A child that cannot get its copy of a region finds it marked as lost. */
#include "regions/fork.h"

#include "base/error.h"
#include "regions/handles.h"
#include "regions/memory.h"

#include <pthread.h>

static int atfork_error;

static void for_each_region(void (*action)(struct privcall_region *region))
{
    struct pc_saved_error saved;

    pc_error_save(&saved);
    for (struct privcall_region *region = NULL; (region = pc_handles_next(region)) != NULL;)
        if (!region->is_lost)
            action(region);
    pc_error_restore(&saved);
}

static void prepare(struct privcall_region *region)
{
    if (region->backend->before_fork != NULL)
        region->backend->before_fork(region);
}

static void finish_in_parent(struct privcall_region *region)
{
    if (region->backend->after_fork_in_parent != NULL)
        region->backend->after_fork_in_parent(region);
}

static void discard(const struct privcall_region *region)
{
    pc_region_discard(region->base, region->span);
    if (region->head.view_offset != 0)
        pc_region_discard(region->base + region->head.view_offset, region->span);
}

/* A child gets the region with all its protection, or not at all. */
static void finish_in_child(struct privcall_region *region)
{
    const struct pc_region_backend *backend = region->backend;

    int err = backend->after_fork_in_child != NULL ? backend->after_fork_in_child(region) : 0;
    if (err == 0 && region->is_secret)
        err = pc_region_keep_off_disk(region);
    if (err == 0)
        return;

    struct privcall_region lost = *region;
    lost.is_lost = true;
    lost.head.method = 0; /* so that enter comes to the library, and hears of it */
    (backend->discard != NULL ? backend->discard : discard)(region);
    (void)pc_handles_rewrite(region, &lost);
}

static void before_fork(void)
{
    pc_handles_lock();
    for_each_region(prepare);
}

static void after_fork_in_parent(void)
{
    for_each_region(finish_in_parent);
    pc_handles_unlock();
}

static void after_fork_in_child(void)
{
    for_each_region(finish_in_child);
    pc_handles_unlock();
}

/* Early, so that the program's own handlers run outside ours, and may use regions. */
__attribute__((constructor(101))) static void install_fork_handlers(void)
{
    atfork_error = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int pc_region_check_fork_handlers(void)
{
    return atfork_error == 0 ? 0 : pc_fail_errno(atfork_error, "cannot install the fork handlers");
}
