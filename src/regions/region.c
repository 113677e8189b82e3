/* The functions of <privcall/region.h>. */
#include "base/error.h"
#include "base/module.h"
#include "base/settings.h"
#include "regions/fork.h"
#include "regions/handles.h"
#include "regions/memory.h"
#include "regions/protection_keys.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SIZE  ((size_t)1 << 40)
#define ALIGNMENT 16

static const char *const backend_names[] = {"mprotect", "pkey", "smap", NULL};

struct creation {
    struct privcall_region wanted;
    struct privcall_region **handle;
};

struct allocation {
    size_t size;
    char *start;
};

static int find_backend(const char *name, const struct pc_region_backend **backend)
{
    static _Atomic(const void *) smap;

    *backend = &pc_mprotect_regions;
    if (strcmp(name, "mprotect") == 0)
        return 0;
#if PC_CPU_IS_X86
    *backend = &pc_pkey_regions;
    if (strcmp(name, "pkey") == 0)
        return 0;
#endif
    int err = pc_load_module(name, "pc_smap_regions", &smap); /* another CPU is refused here */
    *backend = smap;
    return err;
}

static int create_on(const struct pc_region_backend *backend, const struct privcall_region *wanted,
                     struct privcall_region **handle)
{
    struct privcall_region region = *wanted;

    region.backend = backend;
    int err = backend->create(&region);
    if (err != 0)
        return err;
    if (region.is_secret)
        err = pc_region_keep_off_disk(&region);
    if (err == 0)
        err = pc_handles_add(&region, handle);
    if (err != 0)
        backend->destroy(&region);
    return err;
}

static int try_backend(const char *name, void *context)
{
    const struct creation *creation = context;
    const struct pc_region_backend *backend;

    int err = find_backend(name, &backend);
    if (err == 0) {
        pc_handles_lock();
        err = create_on(backend, &creation->wanted, creation->handle);
        pc_handles_unlock();
    }
    return err == 0 ? 0 : pc_fail(-err, "%s: %s", name, privcall_error());
}

/* Whether a list with mprotect in it would cure this failure of the default. */
static bool lacks_a_key(const struct pc_choices *choices, int err)
{
    return choices->is_default && strcmp(choices->names[0], "pkey") == 0 &&
           (err == -ENOSPC || err == -EBUSY || err == -ENOTSUP);
}

int privcall_region_create(struct privcall_region **region, size_t size,
                           enum privcall_region_kind kind, const struct privcall_options *options)
{
    struct pc_choices choices;
    uint32_t flags;

    if (region == NULL)
        return pc_fail(EINVAL, "privcall_region_create: the region is NULL");
    *region = NULL;
    if (kind != PRIVCALL_REGION_SECRET && kind != PRIVCALL_REGION_READABLE)
        return pc_fail(EINVAL, "a region is PRIVCALL_REGION_SECRET or _READABLE, not %d", kind);
    if (size == 0 || size > MAX_SIZE)
        return pc_fail(size == 0 ? EINVAL : E2BIG, "a region holds 1 byte to 1 TiB, not %zu bytes",
                       size);

    /* The machine alone decides the default, so that nothing which a program does can weaken it. */
    const char *fallback = pc_pkeys_exist() ? "pkey" : "mprotect";
    int err = pc_settings_read_flags(options, &flags);
    if (err == 0)
        err = pc_settings_read_choices(options, "PRIVCALL_REGION_BACKEND", fallback, backend_names,
                                       &choices);
    if (err == 0)
        err = pc_region_check_fork_handlers();
    if (err != 0)
        return err;

    const struct privcall_region wanted = {
        .span = PC_PAGE_SIZE + pc_page_up(size),
        .capacity = roundup(size, ALIGNMENT),
        .is_secret = kind == PRIVCALL_REGION_SECRET,
        .may_swap = pc_settings_may_swap(flags),
    };
    err = pc_choices_try(&choices, try_backend, &(struct creation){wanted, region});
    if (lacks_a_key(&choices, err))
        return pc_fail(-err,
                       "%s. To accept regions that open to all threads, list the back ends "
                       "pkey,mprotect in the options or in PRIVCALL_REGION_BACKEND",
                       privcall_error());
    return err;
}

static int check(const struct privcall_region *region)
{
    if (!pc_handles_contain(region))
        return pc_fail(EINVAL, "this is not a region, or it was destroyed");
    if (region->is_lost)
        return pc_fail(EOWNERDEAD, "fork could not give this process its copy of the region; "
                                   "raise the limits on memory and locked memory");
    return 0;
}

static int take_room(const struct privcall_region *region, void *argument)
{
    struct pc_region_header *header = pc_region_header(region);
    struct allocation *allocation = argument;
    size_t used = header->used;

    do {
        size_t left = used < region->capacity ? region->capacity - used : 0;
        if (allocation->size > left)
            return pc_fail(ENOMEM, "the region has %zu bytes left, not %zu; create a larger one",
                           left, allocation->size);
    } while (!atomic_compare_exchange_weak(&header->used, &used,
                                           used + roundup(allocation->size, ALIGNMENT)));
    allocation->start = region->base + PC_PAGE_SIZE + used;
    return 0;
}

void *privcall_region_alloc(struct privcall_region *region, size_t size)
{
    struct allocation allocation = {size != 0 ? size : 1, NULL};

    int err = check(region);
    if (err == 0)
        err = region->backend->run_inside(region, take_room, &allocation);
    if (err == 0)
        return allocation.start;
    errno = -err;
    return NULL;
}

int privcall_region_switch(struct privcall_region *region, int open)
{
    int saved = errno;

    int err = check(region);
    if (err == 0)
        err = region->backend->set_inside(region, open != 0);
    errno = saved;
    return err;
}

void privcall_region_destroy(struct privcall_region *region)
{
    struct pc_saved_error saved;

    pc_error_save(&saved);
    pc_handles_lock();
    if (pc_handles_contain(region)) {
        const struct privcall_region old = *region;
        if (old.is_secret && !old.is_lost)
            pc_region_wipe(&old);
        /* A handle that cannot be freed must not come to describe someone else's memory. */
        if (pc_handles_rewrite(region, &(struct privcall_region){0}) == 0)
            old.backend->destroy(&old);
    }
    pc_handles_unlock();
    pc_error_restore(&saved);
}

const char *privcall_region_backend(const struct privcall_region *region)
{
    return pc_handles_contain(region) ? region->backend->name : "";
}
