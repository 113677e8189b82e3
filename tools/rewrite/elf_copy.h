/* An ELF file that is being changed. A failure ends the command, which has written nothing yet. */
#pragma once

#include "codescan/rewrite.h"

/* Offsets in code have 32 bits. This limits the input, and the output with its holes. */
#define PC_ELF_COPY_MAX_SIZE ((size_t)INT32_MAX)

/* The header, the segments and the sections are written into `bytes` by pc_elf_copy_finish(). */
struct pc_elf_copy {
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

__attribute__((returns_nonnull)) void *pc_allocate_zeros(size_t count, size_t size);

void pc_elf_copy_open(struct pc_elf_copy *copy, const char *path, const struct pc_object *object);
void pc_elf_copy_close(struct pc_elf_copy *copy);
/* Where trampolines will run. */
uint64_t pc_elf_copy_spare_address(const struct pc_elf_copy *copy);

/* If `address` is beside a segment, in its page, moves the file's parts so that zeros are there. */
void pc_elf_copy_clear_slack(struct pc_elf_copy *copy, uint64_t address);
/* Takes the right to execute from [start, end), whole pages. */
void pc_elf_copy_forbid_execution(struct pc_elf_copy *copy, uint64_t start, uint64_t end);
/* Adds `trampolines`, which may be empty, with the unwind entries that the report has for them. */
void pc_elf_copy_finish(struct pc_elf_copy *copy, const struct pc_object *object,
                        const struct pc_code *trampolines, const struct pc_rewrite_report *report);

/*
 * segments.c: rewrites every executable segment. `copy` starts as a copy of `object`. It is fit to
 * be written if the report has none left.
 */
void pc_rewrite_segments(const struct pc_object *object, struct pc_elf_copy *copy,
                         struct pc_rewrite_report *report);
