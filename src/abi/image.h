/*
 * The image format: what `privcall build` puts at the symbol NAME_image.
 *
 * An image is one run of bytes with no pointers, aligned to 8. Offsets count from its start.
 * Users keep images, so a change to this layout needs a new version and a reader for the old one.
 * So does a new kind of argument, which an older reader would take for damage. All versions have
 * the same layout. Version 2 added lines and streams, and version 3 public bytes.
 */
#pragma once

#include <privcall/detail/routine.h>

#include <stdint.h>

#define PC_IMAGE_MAGIC        "PRIVCALL" /* without the NUL */
#define PC_IMAGE_VERSION      3
#define PC_IMAGE_MAX_SIZE     (512U << 20)
#define PC_IMAGE_MAX_ROUTINES 1024
#define PC_IMAGE_MAX_FLAVOURS 8
#define PC_IMAGE_NAME_SIZE    64 /* with the NUL */

/*
 * Names all that the runtime in a flavour speaks: the call frame and its back end's protocol. It
 * goes up with any change to those that the other side cannot ignore, and with any fix that a
 * library should be able to look for.
 * The library runs every version up to this one. Version 1 cannot create a pool, versions
 * before 3 leave a frame's `failure` zero, and those before 4 take no public bytes.
 */
#define PC_RUNTIME_VERSION 4

/* A flavour is the vault as a static position-independent ELF program, with one back end's half. */
enum pc_flavour_kind {
    PC_FLAVOUR_X86_64 = 1,
    PC_FLAVOUR_I386 = 2,
    PC_FLAVOUR_AARCH64 = 3,
    /* Unprotected, and alone in its image: see backends/debug/entry.h. No accident gives this
     * value. */
    PC_FLAVOUR_DEBUG = 0x47554244,
};

struct pc_image_flavour {
    uint32_t kind;
    uint32_t runtime_version;
    uint32_t offset;
    uint32_t size;
};

struct pc_image_routine {
    char name[PC_IMAGE_NAME_SIZE];
    uint8_t is_setup;
    uint8_t argument_count;
    uint8_t kinds[PRIVCALL_MAX_ARGUMENTS]; /* enum privcall_kind, as in the 64-bit flavour */
};

struct privcall_image {
    char magic[8];
    uint32_t version;
    uint32_t size;
    char name[PC_IMAGE_NAME_SIZE];
    /*
     * Routine i has the number first_number + i. This is a hash of the vault's name and
     * signatures, a non-zero multiple of PC_IMAGE_MAX_ROUTINES below 2^31, so that a number from
     * another vault or a stale header is refused.
     */
    uint32_t first_number;
    uint32_t routine_count;
    uint32_t routines_offset;
    uint32_t flavour_count;
    uint32_t flavours_offset;
    uint32_t reserved; /* zero */
};

_Static_assert(sizeof(struct privcall_image) == 104, "the image header is a stored format");
_Static_assert(sizeof(struct pc_image_routine) == 72, "a routine entry is a stored format");
_Static_assert(sizeof(struct pc_image_flavour) == 16, "a flavour entry is a stored format");
