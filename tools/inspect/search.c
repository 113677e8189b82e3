/* Finds vault images by their bytes, so that stripping and archives make no difference. */
#include "abi/image_reader.h"
#include "common/memory.h"
#include "common/strings.h"
#include "inspect/findings.h"

#include <privcall/privcall.h>

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * The magic word also appears in messages and in code, so a header must show one of two more signs.
 * A single damaged field cannot hide both.
 */
static bool is_header(const struct privcall_image *header)
{
    return (header->version != 0 && header->version <= UINT8_MAX && header->size != 0) ||
           header->routines_offset == sizeof *header;
}

static const char *check_flavours(struct pc_found_vault *vault)
{
    for (uint32_t i = 0; i < vault->image->flavour_count; i++) {
        const struct pc_image_flavour *flavour = &pc_image_flavours(vault->image)[i];
        const char *program = (const char *)vault->image + flavour->offset;

        if (flavour->size < SELFMAG || memcmp(program, ELFMAG, SELFMAG) != 0 ||
            !pc_read_link_record(program, flavour->size, &vault->links[i]))
            return "the vault image's program is damaged; build the vault again";
    }
    return NULL;
}

/* Returns what is wrong, or NULL. A copy is aligned, which an archive's member need not be. */
static const char *read_vault(struct pc_found_vault *vault, const struct privcall_image *header,
                              const char *bytes, size_t left)
{
    size_t size = MAX(header->size, sizeof *header);

    if (header->version == 0 || header->version > PC_IMAGE_VERSION)
        return pc_format("the image has format version %u, and this privcall knows version %d; "
                         "it is newer, or damaged",
                         header->version, PC_IMAGE_VERSION);
    if (size > left)
        return pc_format("the vault image needs %zu bytes, and the file ends after %zu; it is cut "
                         "short, or damaged",
                         size, left);

    struct privcall_image *image = memcpy(pc_resize(NULL, size, 1), bytes, size);
    vault->image = image;

    const char *error = pc_image_check(image) != 0 ? privcall_error() : check_flavours(vault);
    if (error)
        free(image);
    return error;
}

static void search(struct pc_inspection *inspection, const char *path, const char *bytes,
                   size_t size)
{
    const char *end = bytes + size;

    for (const char *at = bytes;
         (at = memmem(at, (size_t)(end - at), PC_IMAGE_MAGIC, strlen(PC_IMAGE_MAGIC)));) {
        struct pc_found_vault vault = {.file = path, .offset = (size_t)(at - bytes)};
        struct privcall_image header = {0};
        size_t left = (size_t)(end - at);

        memcpy(&header, at, MIN(left, sizeof header));
        if (!is_header(&header)) {
            at++;
            continue;
        }

        const char *error = read_vault(&vault, &header, at, left);
        if (error) {
            pc_list_add(&inspection->errors,
                        pc_format("%s: at offset %#zx: %s", path, vault.offset, error));
            at++;
            continue;
        }
        inspection->vaults =
            pc_resize(inspection->vaults, inspection->vault_count + 1, sizeof vault);
        inspection->vaults[inspection->vault_count++] = vault;
        at += header.size;
    }
}

/* Returns why the file cannot be read, or NULL. */
static const char *search_file(struct pc_inspection *inspection, const char *path, int fd)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return "it is not a regular file";
    if (status.st_size == 0)
        return NULL;

    char *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return strerror(errno);
    search(inspection, path, bytes, (size_t)status.st_size);
    munmap(bytes, (size_t)status.st_size);
    return NULL;
}

void pc_inspect_file(struct pc_inspection *inspection, const char *path)
{
    size_t before = inspection->vault_count + inspection->errors.count;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    const char *error = search_file(inspection, path, fd);

    if (fd >= 0)
        close(fd);
    if (error)
        pc_list_add(&inspection->errors, pc_format("cannot read %s: %s", path, error));
    else if (inspection->vault_count + inspection->errors.count == before)
        pc_list_add(&inspection->errors, pc_format("%s holds no vault", path));
}
