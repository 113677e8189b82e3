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

#define PC_MODULE_PAGE_SIZE ((uint64_t)4096)

/* The search table of .eh_frame_hdr: pairs of 32-bit offsets from `base`, sorted by the first. */
struct pc_function_table {
    const unsigned char *pairs;
    size_t count;
    uint64_t base;
    uint64_t eh_frame;
    void *allocation; /* if the file has no table, and one was made from .eh_frame */
};

struct pc_module {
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
 * `bytes` must outlive the module. Fails, with a message for privcall_error(), with -ENOEXEC for
 * what is not an x86-64 ELF program or library and with -EBADMSG for a damaged one. Damage in the
 * section headers or the unwind tables only hides sections or functions.
 */
int pc_module_open_file(struct pc_module *module, const void *bytes, size_t size);
/* The object must stay loaded, and its read-only segments readable. */
int pc_module_open_loaded(struct pc_module *module, const struct dl_phdr_info *object);
void pc_module_close(struct pc_module *module);

/* The first program header of a type, or NULL. */
const Elf64_Phdr *pc_module_segment(const struct pc_module *module, uint32_t type);
/* The bytes from `address` to the end of its segment's contents, or NULL. */
const unsigned char *pc_module_bytes(const struct pc_module *module, uint64_t address,
                                     size_t *available);
/*
 * Returns false only if the section headers show that [start, end) is all data, and neither a
 * function nor the entry point is in it.
 */
bool pc_module_may_be_code(const struct pc_module *module, uint64_t start, uint64_t end);

static inline uint64_t pc_module_page_down(uint64_t address)
{
    return address & ~(PC_MODULE_PAGE_SIZE - 1);
}

static inline uint64_t pc_module_page_up(uint64_t address)
{
    return pc_module_page_down(address + PC_MODULE_PAGE_SIZE - 1);
}
