/* An ELF file that is being changed. A failure ends the command, which has written nothing yet. */
#ifndef PC_REWRITE_IMAGE_H
#define PC_REWRITE_IMAGE_H

#include "codescan/rewrite.h"

/* Of the input, and of the output with its holes. Offsets in code have 32 bits. */
#define PC_IMAGE_MAX_SIZE ((size_t)INT32_MAX)

/* The three tables are written into `bytes` by pc_image_finish(). */
struct pc_image {
    const char *path;
    unsigned char *bytes;
    size_t size;
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    size_t segment_count;
    Elf64_Shdr *sections;
    size_t section_count;
    bool has_grown;
};

__attribute__((returns_nonnull)) void *pc_image_allocate(size_t count, size_t size);

void pc_image_open(struct pc_image *image, const char *path, const struct pc_module *module);
void pc_image_close(struct pc_image *image);
/* Where trampolines will run. */
uint64_t pc_image_spare_address(const struct pc_image *image);

/* If `address` is beside a segment, in its page, moves the file's parts so that zeros are there. */
void pc_image_clear_slack(struct pc_image *image, uint64_t address);
/* Takes the right to execute from [start, end), whole pages. */
void pc_image_forbid_execution(struct pc_image *image, uint64_t start, uint64_t end);
/* Adds `trampolines`, which may be empty, with the unwind entries that the report has for them. */
void pc_image_finish(struct pc_image *image, const struct pc_module *module,
                     const struct pc_code *trampolines, const struct pc_rewrite_report *report);

#endif
