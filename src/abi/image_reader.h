/* Reads the format of abi/image.h. */
#pragma once

#include "abi/image.h"

/* Checks all that lies within the size that the image states. The rest is safe after this. */
int pc_image_check(const struct privcall_image *image);

static inline const struct pc_image_routine *pc_image_routines(const struct privcall_image *image)
{
    return (const void *)((const char *)image + image->routines_offset);
}

const struct pc_image_flavour *pc_image_flavours(const struct privcall_image *image);

/* Fails if the vault lacks that flavour, or has it in a version that this library cannot run. */
int pc_image_find_flavour(const struct privcall_image *image, uint32_t kind,
                          const struct pc_image_flavour **flavour);
