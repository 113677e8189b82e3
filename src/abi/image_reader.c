#include "abi/image_reader.h"

#include "base/error.h"
#include "cpu/cpu.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

const struct pc_image_flavour *pc_image_flavours(const struct privcall_image *image)
{
    return (const void *)((const char *)image + image->flavours_offset);
}

static bool holds(const struct privcall_image *image, uint32_t offset, uint64_t size)
{
    return offset >= sizeof *image && offset <= image->size && size <= image->size - offset;
}

static bool is_name(const char name[PC_IMAGE_NAME_SIZE])
{
    return name[0] != '\0' && memchr(name, '\0', PC_IMAGE_NAME_SIZE) != NULL;
}

static bool is_sound(const struct pc_image_routine *routine)
{
    if (!is_name(routine->name) || routine->argument_count > PRIVCALL_MAX_ARGUMENTS)
        return false;
    for (unsigned i = 0; i < routine->argument_count; i++)
        if (routine->kinds[i] == PRIVCALL_KIND_NONE || routine->kinds[i] > PRIVCALL_LAST_KIND)
            return false;
    return true;
}

static const char *damaged_part(const struct privcall_image *image)
{
    if (image->size > PC_IMAGE_MAX_SIZE || !is_name(image->name) || image->reserved != 0 ||
        image->first_number == 0 || image->first_number % PC_IMAGE_MAX_ROUTINES != 0 ||
        image->first_number > INT32_MAX)
        return "header";

    if (image->routine_count == 0 || image->routine_count > PC_IMAGE_MAX_ROUTINES ||
        !holds(image, image->routines_offset,
               image->routine_count * sizeof(struct pc_image_routine)))
        return "routine list";
    for (uint32_t i = 0; i < image->routine_count; i++)
        if (!is_sound(&pc_image_routines(image)[i]))
            return "routine list";

    if (image->flavour_count == 0 || image->flavour_count > PC_IMAGE_MAX_FLAVOURS ||
        image->flavours_offset % _Alignof(struct pc_image_flavour) != 0 ||
        !holds(image, image->flavours_offset,
               image->flavour_count * sizeof(struct pc_image_flavour)))
        return "flavour list";
    for (uint32_t i = 0; i < image->flavour_count; i++)
        if (pc_image_flavours(image)[i].size == 0 ||
            !holds(image, pc_image_flavours(image)[i].offset, pc_image_flavours(image)[i].size))
            return "flavour list";
    return NULL;
}

static int too_new(const char *part, uint32_t version, int known)
{
    return pc_fail(ENOEXEC,
                   "the vault has %s version %u, and this library knows version %d; "
                   "update libprivcall, or build the vault again",
                   part, version, known);
}

int pc_image_check(const struct privcall_image *image)
{
    if (memcmp(image->magic, PC_IMAGE_MAGIC, sizeof image->magic) != 0)
        return pc_fail(ENOEXEC, "not a vault image; pass &NAME_image from `privcall build`");
    if (image->version == 0 || image->version > PC_IMAGE_VERSION)
        return too_new("image format", image->version, PC_IMAGE_VERSION);

    const char *part = damaged_part(image);
    if (part != NULL)
        return pc_fail(ENOEXEC, "the vault image's %s is damaged; build the vault again", part);
    return 0;
}

int pc_image_find_flavour(const struct privcall_image *image, uint32_t kind,
                          const struct pc_image_flavour **flavour)
{
    for (uint32_t i = 0; i < image->flavour_count; i++) {
        *flavour = &pc_image_flavours(image)[i];
        if ((*flavour)->kind != kind)
            continue;
        if ((*flavour)->runtime_version == 0 || (*flavour)->runtime_version > PC_RUNTIME_VERSION)
            return too_new("runtime", (*flavour)->runtime_version, PC_RUNTIME_VERSION);
        return 0;
    }
    return pc_fail(ENOEXEC, "vault %s has no %s", image->name,
                   kind == PC_FLAVOUR_I386
                       ? "i386 flavour; build it with `privcall build --ring`, or RING in CMake"
                       : PC_CPU_NAME " flavour; build it for this machine");
}
