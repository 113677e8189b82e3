/* Finds an object's segments, and the bytes at an address. */
#include "codescan/object.h"

const Elf64_Phdr *pc_object_segment(const struct pc_object *object, uint32_t type)
{
    for (size_t i = 0; i < object->segment_count; i++)
        if (object->segments[i].p_type == type)
            return &object->segments[i];
    return NULL;
}

const unsigned char *pc_object_bytes(const struct pc_object *object, uint64_t address,
                                     size_t *available)
{
    *available = 0;
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uint64_t offset = address - segment->p_vaddr;

        if (segment->p_type != PT_LOAD || offset >= segment->p_filesz)
            continue;
        if (object->file == NULL && !(segment->p_flags & PF_R))
            return NULL;
        *available = segment->p_filesz - offset;
        if (object->file == NULL)
            return (const unsigned char *)(uintptr_t)(object->load_bias + address);
        return object->file + segment->p_offset + offset;
    }
    return NULL;
}
