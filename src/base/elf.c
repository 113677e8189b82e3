/* Reads and checks the header and the segments of an ELF file. */
#include "base/elf.h"

#include "base/error.h"

#include <errno.h>
#include <string.h>

static Elf64_Ehdr widen_header(const void *bytes)
{
    Elf32_Ehdr narrow;

    memcpy(&narrow, bytes, sizeof narrow);
    Elf64_Ehdr header = {
        .e_type = narrow.e_type,
        .e_machine = narrow.e_machine,
        .e_version = narrow.e_version,
        .e_entry = narrow.e_entry,
        .e_phoff = narrow.e_phoff,
        .e_shoff = narrow.e_shoff,
        .e_flags = narrow.e_flags,
        .e_ehsize = narrow.e_ehsize,
        .e_phentsize = narrow.e_phentsize,
        .e_phnum = narrow.e_phnum,
        .e_shentsize = narrow.e_shentsize,
        .e_shnum = narrow.e_shnum,
        .e_shstrndx = narrow.e_shstrndx,
    };
    memcpy(header.e_ident, narrow.e_ident, EI_NIDENT);
    return header;
}

static Elf64_Phdr widen_segment(const void *bytes)
{
    Elf32_Phdr narrow;

    memcpy(&narrow, bytes, sizeof narrow);
    return (Elf64_Phdr){
        .p_type = narrow.p_type,
        .p_flags = narrow.p_flags,
        .p_offset = narrow.p_offset,
        .p_vaddr = narrow.p_vaddr,
        .p_paddr = narrow.p_paddr,
        .p_filesz = narrow.p_filesz,
        .p_memsz = narrow.p_memsz,
        .p_align = narrow.p_align,
    };
}

int pc_elf_read_header(Elf64_Ehdr *header, const void *bytes, size_t size, unsigned machine)
{
    bool is_32_bit = machine == EM_386;

    if (size < SELFMAG || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return pc_fail(ENOEXEC, "not an ELF file");
    if (size < (is_32_bit ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr)))
        return pc_fail(EBADMSG, "damaged ELF file: it ends inside its header");
    if (is_32_bit)
        *header = widen_header(bytes);
    else
        memcpy(header, bytes, sizeof *header);
    if (header->e_ident[EI_CLASS] != (is_32_bit ? ELFCLASS32 : ELFCLASS64) ||
        header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_machine != machine)
        return pc_fail(ENOEXEC, "an ELF file for another machine than %s",
                       is_32_bit ? "i386" : "x86-64");
    return 0;
}

Elf64_Phdr pc_elf_segment(const struct pc_elf *elf, size_t index)
{
    const unsigned char *bytes = elf->bytes + elf->header.e_phoff + index * elf->header.e_phentsize;
    Elf64_Phdr segment;

    if (elf->header.e_machine == EM_386)
        return widen_segment(bytes);
    memcpy(&segment, bytes, sizeof segment);
    return segment;
}

static int check_segments(const struct pc_elf *elf)
{
    for (size_t i = 0; i < elf->header.e_phnum; i++) {
        Elf64_Phdr segment = pc_elf_segment(elf, i);

        if (segment.p_type != PT_LOAD)
            continue;
        if (segment.p_filesz > 0 && !pc_elf_contains(elf, segment.p_offset, segment.p_filesz))
            return pc_fail(EBADMSG, "damaged ELF file: segment %zu goes past its end", i);
        if (segment.p_filesz > segment.p_memsz || segment.p_vaddr > PC_ELF_MAX_ADDRESS ||
            segment.p_memsz > PC_ELF_MAX_ADDRESS - segment.p_vaddr)
            return pc_fail(EBADMSG, "damaged ELF file: segment %zu has an impossible size", i);
    }
    return 0;
}

int pc_elf_open(struct pc_elf *elf, const void *bytes, size_t size, unsigned machine)
{
    const Elf64_Ehdr *header = &elf->header;
    size_t entry_size = machine == EM_386 ? sizeof(Elf32_Phdr) : sizeof(Elf64_Phdr);

    *elf = (struct pc_elf){.bytes = bytes, .size = size};
    int err = pc_elf_read_header(&elf->header, bytes, size, machine);
    if (err != 0)
        return err;
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return pc_fail(ENOEXEC, "an ELF file that is neither a program nor a shared library");
    if (header->e_phentsize != entry_size || header->e_phnum == 0 ||
        !pc_elf_contains(elf, header->e_phoff, header->e_phnum * entry_size))
        return pc_fail(EBADMSG, "damaged ELF file: its program headers are missing or cut short");
    return check_segments(elf);
}
