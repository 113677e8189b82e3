/* Lays out a vault's image, and numbers its routines. */
#include "build/generate.h"

#include "abi/frame.h"
#include "common/commands.h"
#include "common/files.h"

#include <err.h>
#include <string.h>
#include <sys/param.h>

#define PROGRAM_ALIGNMENT 8
#define FNV_OFFSET        0xcbf29ce484222325ULL
#define FNV_PRIME         0x100000001b3ULL

static struct pc_image_routine routine_entry(const struct pc_routine *routine)
{
    struct pc_image_routine entry = {.is_setup = routine->record.is_setup,
                                     .argument_count = routine->record.argument_count};

    memcpy(entry.name, routine->name, strlen(routine->name));
    memcpy(entry.kinds, routine->record.kinds, entry.argument_count);
    return entry;
}

/* FNV-1a is enough: the numbers catch mistakes, and the vault trusts none of them. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * FNV_PRIME;
    return hash;
}

uint32_t pc_first_routine_number(const struct pc_built_vault *vault)
{
    const uint32_t blocks = (1U << 31) / PC_IMAGE_MAX_ROUTINES;
    uint64_t hash = hash_bytes(FNV_OFFSET, vault->name, strlen(vault->name) + 1);

    for (size_t i = 0; i < vault->routines.count; i++) {
        struct pc_image_routine entry = routine_entry(&vault->routines.items[i]);

        hash = hash_bytes(hash, &entry, sizeof entry);
    }
    return (uint32_t)(1 + hash % (blocks - 1)) * PC_IMAGE_MAX_ROUTINES;
}

/* Places the programs after the tables, and sets the image's size. */
static void lay_out(const struct pc_built_vault *vault, struct privcall_image *header,
                    struct pc_image_flavour *flavours)
{
    header->routines_offset = sizeof *header;
    header->flavours_offset =
        header->routines_offset + header->routine_count * sizeof(struct pc_image_routine);

    size_t end = header->flavours_offset + vault->flavour_count * sizeof *flavours;
    for (size_t i = 0; i < vault->flavour_count; i++) {
        size_t size = vault->flavours[i].program.size;

        flavours[i] = (struct pc_image_flavour){vault->flavours[i].kind, PC_RUNTIME_VERSION,
                                                (uint32_t)end, (uint32_t)size};
        end += roundup(size, PROGRAM_ALIGNMENT);
    }
    if (end > PC_IMAGE_MAX_SIZE)
        errx(PC_EXIT_FAILED,
             "the vault takes %zu MiB, and the limit is %u; load large data at run time instead",
             end >> 20, PC_IMAGE_MAX_SIZE >> 20);
    header->size = (uint32_t)end;
}

void pc_write_image(const struct pc_built_vault *vault, const char *path)
{
    static const char zeros[PROGRAM_ALIGNMENT];
    struct pc_image_flavour flavours[PC_IMAGE_MAX_FLAVOURS];
    struct privcall_image header = {.magic = PC_IMAGE_MAGIC,
                                    .version = PC_IMAGE_VERSION,
                                    .first_number = pc_first_routine_number(vault),
                                    .routine_count = (uint32_t)vault->routines.count,
                                    .flavour_count = (uint32_t)vault->flavour_count};

    memcpy(header.name, vault->name, strlen(vault->name));
    lay_out(vault, &header, flavours);

    FILE *image = pc_create_file(path);
    fwrite(&header, sizeof header, 1, image);
    for (size_t i = 0; i < vault->routines.count; i++) {
        struct pc_image_routine entry = routine_entry(&vault->routines.items[i]);

        fwrite(&entry, sizeof entry, 1, image);
    }
    fwrite(flavours, sizeof *flavours, vault->flavour_count, image);
    for (size_t i = 0; i < vault->flavour_count; i++) {
        struct pc_contents program = vault->flavours[i].program;

        fwrite(program.data, 1, program.size, image);
        fwrite(zeros, 1, roundup(program.size, PROGRAM_ALIGNMENT) - program.size, image);
    }
    pc_finish_file(image, path);
}
