/* Finds a module's segments, and the bytes at an address. */
#include "codescan/module.h"

const Elf64_Phdr *pc_module_segment(const struct pc_module *module, uint32_t type)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == type)
            return &module->segments[i];
    return NULL;
}

const unsigned char *pc_module_bytes(const struct pc_module *module, uint64_t address,
                                     size_t *available)
{
    *available = 0;
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        uint64_t offset = address - segment->p_vaddr;

        if (segment->p_type != PT_LOAD || offset >= segment->p_filesz)
            continue;
        if (module->file == NULL && !(segment->p_flags & PF_R))
            return NULL;
        *available = segment->p_filesz - offset;
        if (module->file == NULL)
            return (const unsigned char *)(uintptr_t)(module->load_bias + address);
        return module->file + segment->p_offset + offset;
    }
    return NULL;
}
