/* Reads a vault's ELF file, so that the kernel module need not. */
#include "backends/ring/host/ring.h"

#include "base/elf.h"
#include "base/error.h"

#include <errno.h>
#include <sys/mman.h>

static bool describe(const struct pc_elf *elf, struct pc_ring_program *program)
{
    *program = (struct pc_ring_program){.entry = (uint32_t)elf->header.e_entry};
    for (size_t i = 0; i < elf->header.e_phnum; i++) {
        Elf64_Phdr segment = pc_elf_segment(elf, i);

        if (segment.p_type != PT_LOAD || segment.p_memsz == 0)
            continue;
        if (program->segment_count == PC_RING_MAX_SEGMENTS ||
            !pc_elf_contains(elf, segment.p_offset, segment.p_filesz))
            return false;
        program->segments[program->segment_count++] = (struct pc_ring_segment){
            .bytes = (uintptr_t)elf->bytes + segment.p_offset,
            .byte_count = (uint32_t)segment.p_filesz,
            .address = (uint32_t)segment.p_vaddr,
            .size = (uint32_t)segment.p_memsz,
            .protection = PROT_READ | (segment.p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment.p_flags & PF_X ? PROT_EXEC : 0),
        };
    }
    return program->segment_count != 0;
}

int pc_ring_describe(const void *bytes, size_t size, struct pc_ring_program *program)
{
    struct pc_elf elf;

    if (pc_elf_open(&elf, bytes, size, EM_386) == 0 && elf.header.e_type == ET_DYN &&
        describe(&elf, program))
        return 0;
    return pc_fail(ENOEXEC, "ring: the vault's i386 flavour is damaged; build it again");
}
