/* A region's switch as a user makes it: inline, around one store. */
#include "subject.h"

#include <privcall/region.h>

#include <err.h>
#include <stdlib.h>

struct region_byte {
    struct privcall_region *region;
    volatile char *byte;
};

static struct region_byte by_mprotect, by_key, chosen;

static bool create(struct region_byte *place, const char *backend)
{
    const struct privcall_options options = {
        .size = sizeof options, .backends = backend, .flags = PRIVCALL_ACCEPT_SWAP};

    return privcall_region_create(&place->region, 1, PRIVCALL_REGION_SECRET, &options) == 0 &&
           (place->byte = privcall_region_alloc(place->region, 1)) != NULL;
}

bool pc_create_regions(void)
{
    if (!create(&by_mprotect, "mprotect"))
        errx(EXIT_FAILURE, "%s", privcall_error());
    return create(&by_key, "pkey");
}

bool pc_create_chosen_region(const char *backend)
{
    return create(&chosen, backend);
}

void pc_destroy_regions(void)
{
    privcall_region_destroy(chosen.region);
    privcall_region_destroy(by_mprotect.region);
    privcall_region_destroy(by_key.region);
    by_mprotect = by_key = chosen = (struct region_byte){0};
}

static inline int64_t store(struct region_byte place)
{
    if (privcall_region_enter(place.region) != 0)
        return -1;
    *place.byte = 1;
    return privcall_region_leave(place.region);
}

static int64_t run_by_mprotect(const char *payload, size_t size)
{
    return store(by_mprotect) + pc_expected_answer(payload, size);
}

static int64_t run_by_key(const char *payload, size_t size)
{
    return store(by_key) + pc_expected_answer(payload, size);
}

int64_t pc_run_chosen_region(const char *payload, size_t size)
{
    return store(chosen) + pc_expected_answer(payload, size);
}

/* A bare pair, with only the check that the guard demands. It opens the key 13 and closes it. */
static int64_t run_wrpkru(const char *payload, size_t size)
{
#ifdef __x86_64__
    privcall_detail_write_rights(0xf1555554);
    privcall_detail_write_rights(0xf5555554);
#endif
    return pc_expected_answer(payload, size);
}

const struct pc_subject pc_wrpkru = {.name = "wrpkru", .run = run_wrpkru};
const struct pc_subject pc_mprotect_region = {.name = "region-mprotect", .run = run_by_mprotect};
const struct pc_subject pc_pkey_region = {.name = "region-pkey", .run = run_by_key};
