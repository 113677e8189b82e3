/* privcall_open against damaged images. */
#include "abi/image.h"
#include "cpu/cpu.h"
#include "support/fixture.h"
#include "support/seeded.h"

#include <stdlib.h>
#include <string.h>

/* A copy of the probe's image on the heap, where ASan sees a read past its end. */
static struct privcall_image *image;
static struct pc_image_routine *routines;
static struct pc_image_flavour *flavour;

static void copy_image(size_t size)
{
    free(image);
    image = malloc(size);
    require(image);
    memcpy(image, &probe_image, size);
    image->size = size;
    routines = (void *)((char *)image + image->routines_offset);
    flavour = (void *)((char *)image + image->flavours_offset);
}

static void assert_not_an_image(void)
{
    assert_fails(ENOEXEC, privcall_open(&vault, image, NULL));
    assert_null(vault);
}

#define assert_damage_refused(damage)                                                              \
    do {                                                                                           \
        copy_image(probe_image.size);                                                              \
        require(flavour->kind == PC_CPU_FLAVOUR);                                                  \
        (damage);                                                                                  \
        assert_not_an_image();                                                                     \
    } while (0)

TEST(an_undamaged_copy_of_an_image_opens)
{
    int64_t result;

    copy_image(probe_image.size);
    open_image(image, NULL);
    assert_ok(privcall(vault, &result, PROBE_NR_ANSWER));
    assert_int_equal(result, 42);
    close_vault();
}

TEST(a_null_image_or_place_for_the_vault_gives_einval)
{
    assert_fails(EINVAL, privcall_open(&vault, NULL, NULL));
    assert_fails(EINVAL, privcall_open(NULL, &probe_image, NULL));
}

TEST(a_damaged_header_gives_enoexec)
{
    assert_damage_refused(image->magic[7] ^= 1);
    assert_damage_refused(image->version = 0);
    assert_damage_refused(image->size = 0);
    assert_damage_refused(image->size = UINT32_MAX);
    assert_damage_refused(memset(image->name, 'x', sizeof image->name));
    assert_damage_refused(image->first_number = 0);
    assert_damage_refused(image->first_number++);
    assert_damage_refused(image->first_number = 1U << 31);
    assert_damage_refused(image->reserved = 1);
}

TEST(a_version_from_the_future_gives_enoexec_and_is_named)
{
    assert_damage_refused(image->version = 77);
    assert_error_mentions("77");
    assert_damage_refused(flavour->runtime_version = 88);
    assert_error_mentions("88");
}

TEST(a_damaged_routine_list_gives_enoexec)
{
    assert_damage_refused(image->routine_count = 0);
    assert_damage_refused(image->routine_count = PC_IMAGE_MAX_ROUTINES + 1);
    assert_damage_refused(image->routine_count = 1U << 29);
    assert_damage_refused(image->routines_offset = 0);
    assert_damage_refused(image->routines_offset = image->size - 1);
    assert_damage_refused(image->routines_offset = UINT32_MAX - 7);
    assert_damage_refused(memset(routines->name, 'x', sizeof routines->name));
    assert_damage_refused(routines[image->routine_count - 1].argument_count = 7);
    assert_damage_refused((routines->argument_count = 1, routines->kinds[0] = PRIVCALL_KIND_NONE));
    assert_damage_refused((routines->argument_count = 1, routines->kinds[0] = UINT8_MAX));
}

TEST(a_damaged_flavour_list_gives_enoexec)
{
    assert_damage_refused(image->flavour_count = 0);
    assert_damage_refused(image->flavour_count = 1U << 28);
    assert_damage_refused(image->flavours_offset++);
    assert_damage_refused(image->flavours_offset = image->size - 8);
    assert_damage_refused(flavour->offset = UINT32_MAX);
    assert_damage_refused(flavour->size = 0);
    assert_damage_refused(flavour->size = -flavour->offset);
    assert_damage_refused(flavour->size = image->size - flavour->offset + 1);
}

TEST(a_flavour_that_is_no_program_gives_enoexec)
{
    assert_damage_refused(memset((char *)image + flavour->offset, 0, 64));
    assert_damage_refused(flavour->size = 10);
}

TEST(a_program_cut_short_fails_the_open)
{
    copy_image(probe_image.size);
    flavour->size = 8 * KIB;
    require(privcall_open(&vault, image, NULL) < 0 && !vault && privcall_error()[0]);
}

TEST(an_image_cut_short_gives_enoexec)
{
    for (size_t size = sizeof *image; size < probe_image.size / 2; size += size / 8) {
        copy_image(size);
        assert_not_an_image();
    }
}

TEST(random_damage_to_the_tables_is_refused_or_harmless, SLOW)
{
    size_t lists[] = {probe_image.routines_offset + 2 * sizeof *routines,
                      probe_image.flavours_offset + sizeof *flavour};
    unsigned refused = 0;

    for (int round = 0; round < 400; round++) {
        copy_image(probe_image.size);
        uint32_t *words = (uint32_t *)image;
        size_t end = round % 3 == 2 ? sizeof *image : lists[round % 3];

        words[end / 4 - 1 - seeded_below(round % 3 == 1 ? 4 : 22)] = (uint32_t)seeded_edge_value();
        if (privcall_open(&vault, image, OPTIONS(.timeout_ms = PATIENCE_MS)) == 0)
            close_vault();
        else
            refused++;
        require(!vault);
    }
    assert_in_range(refused, 100, 399);
}
