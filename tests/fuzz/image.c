/* The image reader, and the ring back end's reader of the ELF program inside. */
#include "abi/image_reader.h"
#include "backends/ring/host/ring.h"
#include "fuzz/fuzz.h"

#include <privcall/privcall.h>

#include <errno.h>

static bool is_accepted(int err)
{
    require(err == 0 || (err == -ENOEXEC && privcall_error()[0] != '\0'));
    return err == 0;
}

static void check_program(const char *bytes, size_t size)
{
    /* A copy of its own, so that ASan sees a read into the rest of the image. */
    char *elf = malloc(size);
    struct pc_ring_program program;

    require(elf != NULL);
    memcpy(elf, bytes, size);
    if (is_accepted(pc_ring_describe(elf, size, &program))) {
        require(program.segment_count >= 1 && program.segment_count <= PC_RING_MAX_SEGMENTS);
        for (uint32_t i = 0; i < program.segment_count; i++) {
            uint64_t offset = program.segments[i].bytes - (uintptr_t)elf;
            require(offset <= size && program.segments[i].byte_count <= size - offset);
        }
    }
    free(elf);
}

/* Reads all that the library takes on trust once an image has passed. */
static void use(const struct privcall_image *image)
{
    const struct pc_image_flavour *flavour;

    require(strlen(image->name) < PC_IMAGE_NAME_SIZE);
    require(image->routine_count <= PC_IMAGE_MAX_ROUTINES);
    for (uint32_t i = 0; i < image->routine_count; i++) {
        const struct pc_image_routine *routine = &pc_image_routines(image)[i];
        require(strlen(routine->name) < PC_IMAGE_NAME_SIZE);
        require(routine->argument_count <= PRIVCALL_MAX_ARGUMENTS);
        for (unsigned j = 0; j < routine->argument_count; j++)
            require(routine->kinds[j] >= 1 && routine->kinds[j] <= PRIVCALL_LAST_KIND);
    }
    for (uint32_t kind = PC_FLAVOUR_X86_64; kind <= PC_FLAVOUR_I386; kind++)
        if (is_accepted(pc_image_find_flavour(image, kind, &flavour)))
            check_program((const char *)image + flavour->offset, flavour->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct privcall_image header = {0};

    memcpy(&header, data, size < sizeof header ? size : sizeof header);
    /* An image is linked into its program, so the bytes that it says it has are there. */
    if (header.size > size && header.size <= PC_IMAGE_MAX_SIZE)
        header.size = (uint32_t)size;
    size_t kept = header.size > sizeof header && header.size <= size ? header.size : sizeof header;
    struct privcall_image *image = malloc(kept);

    require(image != NULL);
    memcpy(image, data, kept < size ? kept : size);
    *image = header;
    if (is_accepted(pc_image_check(image)))
        use(image);
    free(image);
    return 0;
}
