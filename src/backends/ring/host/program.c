/* Reads a vault's ELF file, so that the kernel module need not. */
#include "backends/ring/host/ring.h"

#include "base/error.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static bool is_i386_program(const Elf32_Ehdr *header, size_t size)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS32 && header->e_machine == EM_386 &&
           header->e_type == ET_DYN && header->e_phentsize == sizeof(Elf32_Phdr) &&
           header->e_phoff <= size &&
           header->e_phnum <= (size - header->e_phoff) / sizeof(Elf32_Phdr);
}

static bool add_segment(struct pc_ring_program *program, const char *elf, size_t size,
                        const Elf32_Phdr *segment)
{
    if (program->segment_count == PC_RING_MAX_SEGMENTS || segment->p_offset > size ||
        segment->p_filesz > size - segment->p_offset)
        return false;
    program->segments[program->segment_count++] = (struct pc_ring_segment){
        .bytes = (uintptr_t)(elf + segment->p_offset),
        .byte_count = segment->p_filesz,
        .address = segment->p_vaddr,
        .size = segment->p_memsz,
        .protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                      (segment->p_flags & PF_X ? PROT_EXEC : 0),
    };
    return true;
}

static bool describe(const char *elf, size_t size, struct pc_ring_program *program)
{
    Elf32_Ehdr header;
    Elf32_Phdr segment;

    if (size < sizeof header)
        return false;
    memcpy(&header, elf, sizeof header);
    if (!is_i386_program(&header, size))
        return false;
    *program = (struct pc_ring_program){.entry = header.e_entry};
    for (size_t i = 0; i < header.e_phnum; i++) {
        memcpy(&segment, elf + header.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type == PT_LOAD && segment.p_memsz != 0 &&
            !add_segment(program, elf, size, &segment))
            return false;
    }
    return program->segment_count != 0;
}

int pc_ring_describe(const void *elf, size_t size, struct pc_ring_program *program)
{
    if (describe(elf, size, program))
        return 0;
    return pc_fail(ENOEXEC, "ring: the vault's i386 flavour is damaged; build it again");
}
