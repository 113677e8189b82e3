/*
 * The header and the segments of an ELF file in memory, for code that cannot link libelf. Nothing
 * in the file is trusted, and it need not be aligned. The structures of a 32-bit file are widened.
 *
 * A function that fails leaves a message for privcall_error(). It returns -ENOEXEC for a file of
 * another kind, and -EBADMSG for a damaged one.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No PT_LOAD segment of an open file ends above this, so sums of its addresses cannot wrap. */
#define PC_ELF_MAX_ADDRESS ((uint64_t)1 << 47)

struct pc_elf {
    const unsigned char *bytes;
    size_t size;
    Elf64_Ehdr header;
};

/* Checks only that this is an ELF file for `machine`, which is EM_X86_64 or EM_386. */
int pc_elf_read_header(Elf64_Ehdr *header, const void *bytes, size_t size, unsigned machine);

/*
 * Also checks that it is a program or a shared library, that its program headers are in the file,
 * and that the contents of each PT_LOAD segment are in the file and fit the segment. The offset of
 * a segment with no contents may be anything. `bytes` must outlive `elf`, which needs no closing.
 */
int pc_elf_open(struct pc_elf *elf, const void *bytes, size_t size, unsigned machine);

/* `index` must be below header.e_phnum. */
Elf64_Phdr pc_elf_segment(const struct pc_elf *elf, size_t index);

/* Whether `size` bytes at `offset` are all in the file. */
static inline bool pc_elf_contains(const struct pc_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}
