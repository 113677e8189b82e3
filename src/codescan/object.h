/*
 * An x86-64 ELF program or library, from a file's bytes or as the loader mapped it. Nothing in a
 * file is trusted. Addresses are the file's own, without the load bias.
 */
#pragma once

#include <elf.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The search table of .eh_frame_hdr: pairs of 32-bit offsets from `base`, sorted by the first. */
struct pc_function_table {
    const unsigned char *pairs;
    size_t count;
    uint64_t base;
    uint64_t eh_frame;
    void *allocation; /* if the file has no table, and one was made from .eh_frame */
};

struct pc_object {
    const unsigned char *file; /* NULL for a loaded object, which has no header or sections */
    size_t file_size;
    uint64_t load_bias;
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    size_t segment_count;
    Elf64_Shdr *sections; /* their offsets and sizes are not checked */
    size_t section_count;
    struct pc_function_table functions;
};

/*
 * `bytes` must outlive the object. Fails, with a message for privcall_error(), with -ENOEXEC for
 * what is not an x86-64 ELF program or library and with -EBADMSG for a damaged one. Damage in the
 * section headers or the unwind tables only hides sections or functions.
 */
int pc_object_open_file(struct pc_object *object, const void *bytes, size_t size);
/* The object must stay loaded, and its read-only segments readable. */
int pc_object_open_loaded(struct pc_object *object, const struct dl_phdr_info *loaded);
void pc_object_close(struct pc_object *object);

/* The first program header of a type, or NULL. */
const Elf64_Phdr *pc_object_segment(const struct pc_object *object, uint32_t type);
/* The bytes from `address` to the end of its segment's contents, or NULL. */
const unsigned char *pc_object_bytes(const struct pc_object *object, uint64_t address,
                                     size_t *available);
/*
 * Returns false only if the section headers show that [start, end) is all data, and neither a
 * function nor the entry point is in it.
 */
bool pc_object_may_be_code(const struct pc_object *object, uint64_t start, uint64_t end);
