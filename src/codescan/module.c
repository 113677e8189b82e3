#include "codescan/module.h"

#include "base/error.h"
#include "codescan/eh_frame.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_in_file(const struct pc_module *module, uint64_t offset, uint64_t size)
{
    return offset <= module->file_size && size <= module->file_size - offset;
}

/* A file's tables need not be aligned. */
static void *copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size + 1);

    return copy != NULL ? memcpy(copy, bytes, size) : NULL;
}

static int read_header(struct pc_module *module)
{
    Elf64_Ehdr *header = &module->header;

    if (module->file_size < SELFMAG || memcmp(module->file, ELFMAG, SELFMAG) != 0)
        return pc_fail(ENOEXEC, "not an ELF file");
    if (module->file_size < sizeof *header)
        return pc_fail(EBADMSG, "damaged ELF file: it ends inside its header");
    memcpy(header, module->file, sizeof *header);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return pc_fail(ENOEXEC, "an ELF file for another machine than x86-64");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return pc_fail(ENOEXEC, "an ELF file that is neither a program nor a shared library");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0 ||
        !is_in_file(module, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)))
        return pc_fail(EBADMSG, "damaged ELF file: its program headers are missing or cut short");
    return 0;
}

static int check_segments(const struct pc_module *module)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];

        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_filesz > 0 && !is_in_file(module, segment->p_offset, segment->p_filesz))
            return pc_fail(EBADMSG, "damaged ELF file: segment %zu goes past its end", i);
        if (segment->p_filesz > segment->p_memsz || segment->p_vaddr > PC_MODULE_MAX_ADDRESS ||
            segment->p_memsz > PC_MODULE_MAX_ADDRESS - segment->p_vaddr)
            return pc_fail(EBADMSG, "damaged ELF file: segment %zu has an impossible size", i);
    }
    return 0;
}

static int read_sections(struct pc_module *module)
{
    const Elf64_Ehdr *header = &module->header;
    size_t size = header->e_shnum * sizeof(Elf64_Shdr);

    if (header->e_shentsize != sizeof(Elf64_Shdr) || !is_in_file(module, header->e_shoff, size))
        return 0;
    module->sections = copy_of(module->file + header->e_shoff, size);
    if (module->sections == NULL)
        return pc_fail(ENOMEM, "no memory for the section headers");
    module->section_count = header->e_shnum;
    return 0;
}

static const Elf64_Shdr *find_eh_frame(const struct pc_module *module)
{
    static const char name[] = ".eh_frame";

    if (module->header.e_shstrndx >= module->section_count)
        return NULL;
    uint64_t names = module->sections[module->header.e_shstrndx].sh_offset;
    for (size_t i = 0; i < module->section_count; i++) {
        uint64_t offset = names + module->sections[i].sh_name;
        if (is_in_file(module, offset, sizeof name) &&
            memcmp(module->file + offset, name, sizeof name) == 0)
            return &module->sections[i];
    }
    return NULL;
}

static int find_functions(struct pc_module *module)
{
    const Elf64_Phdr *table = pc_module_segment(module, PT_GNU_EH_FRAME);

    if (table != NULL)
        pc_eh_read_table(module, table->p_vaddr);
    if (module->functions.count > 0)
        return 0;
    /* A program linked with -static has no table. */
    const Elf64_Shdr *section = find_eh_frame(module);
    return section != NULL ? pc_eh_make_table(module, section->sh_addr, section->sh_size) : 0;
}

static int copy_segments(struct pc_module *module, const void *headers, size_t count)
{
    module->segments = copy_of(headers, count * sizeof(Elf64_Phdr));
    if (module->segments == NULL)
        return pc_fail(ENOMEM, "no memory for the program headers");
    module->segment_count = count;
    return 0;
}

int pc_module_open_file(struct pc_module *module, const void *bytes, size_t size)
{
    *module = (struct pc_module){.file = bytes, .file_size = size};

    int err = read_header(module);
    if (err == 0)
        err = copy_segments(module, module->file + module->header.e_phoff, module->header.e_phnum);
    if (err == 0)
        err = check_segments(module);
    if (err == 0)
        err = read_sections(module);
    if (err == 0)
        err = find_functions(module);
    if (err != 0)
        pc_module_close(module);
    return err;
}

int pc_module_open_loaded(struct pc_module *module, const struct dl_phdr_info *object)
{
    *module = (struct pc_module){.load_bias = object->dlpi_addr};

    int err = copy_segments(module, object->dlpi_phdr, object->dlpi_phnum);
    return err != 0 ? err : find_functions(module);
}

void pc_module_close(struct pc_module *module)
{
    free(module->segments);
    free(module->sections);
    free(module->functions.allocation);
    *module = (struct pc_module){0};
}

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

bool pc_module_may_be_code(const struct pc_module *module, uint64_t start, uint64_t end)
{
    bool knows_code = false;
    struct pc_function function;

    for (size_t i = 0; i < module->section_count; i++) {
        const Elf64_Shdr *section = &module->sections[i];

        if (!(section->sh_flags & SHF_EXECINSTR))
            continue;
        if (section->sh_addr < end &&
            (section->sh_addr >= start || start - section->sh_addr < section->sh_size))
            return true;
        knows_code = true;
    }
    size_t before_end = pc_eh_count_up_to(&module->functions, end - 1);
    if (pc_module_function_by_index(module, before_end - 1, &function) && function.end > start)
        return true;
    return !knows_code || (start <= module->header.e_entry && module->header.e_entry < end &&
                           module->header.e_entry != 0);
}
