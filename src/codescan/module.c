/* Opens a module: copies its headers, and finds its table of functions. */
#include "codescan/module.h"

#include "base/elf.h"
#include "base/error.h"
#include "codescan/eh_frame.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A file's tables need not be aligned. */
static void *copy_of(const void *bytes, size_t size)
{
    void *copy = malloc(size + 1);

    return copy != NULL ? memcpy(copy, bytes, size) : NULL;
}

static int read_sections(struct pc_module *module, const struct pc_elf *elf)
{
    const Elf64_Ehdr *header = &module->header;
    size_t size = header->e_shnum * sizeof(Elf64_Shdr);

    if (header->e_shentsize != sizeof(Elf64_Shdr) || !pc_elf_contains(elf, header->e_shoff, size))
        return 0;
    module->sections = copy_of(module->file + header->e_shoff, size);
    if (module->sections == NULL)
        return pc_fail(ENOMEM, "no memory for the section headers");
    module->section_count = header->e_shnum;
    return 0;
}

static const Elf64_Shdr *find_eh_frame(const struct pc_module *module, const struct pc_elf *elf)
{
    static const char name[] = ".eh_frame";

    if (module->header.e_shstrndx >= module->section_count)
        return NULL;
    uint64_t names = module->sections[module->header.e_shstrndx].sh_offset;
    for (size_t i = 0; i < module->section_count; i++) {
        uint64_t offset = names + module->sections[i].sh_name;
        if (pc_elf_contains(elf, offset, sizeof name) &&
            memcmp(module->file + offset, name, sizeof name) == 0)
            return &module->sections[i];
    }
    return NULL;
}

static void read_function_table(struct pc_module *module)
{
    const Elf64_Phdr *table = pc_module_segment(module, PT_GNU_EH_FRAME);

    if (table != NULL)
        pc_eh_read_table(module, table->p_vaddr);
}

static int find_functions(struct pc_module *module, const struct pc_elf *elf)
{
    read_function_table(module);
    if (module->functions.count > 0)
        return 0;
    /* A program linked with -static has no table. */
    const Elf64_Shdr *section = find_eh_frame(module, elf);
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
    struct pc_elf elf;
    int err = pc_elf_open(&elf, bytes, size, EM_X86_64);

    *module = (struct pc_module){.file = bytes, .file_size = size, .header = elf.header};
    if (err == 0)
        err = copy_segments(module, elf.bytes + elf.header.e_phoff, elf.header.e_phnum);
    if (err == 0)
        err = read_sections(module, &elf);
    if (err == 0)
        err = find_functions(module, &elf);
    if (err != 0)
        pc_module_close(module);
    return err;
}

int pc_module_open_loaded(struct pc_module *module, const struct dl_phdr_info *object)
{
    *module = (struct pc_module){.load_bias = object->dlpi_addr};

    int err = copy_segments(module, object->dlpi_phdr, object->dlpi_phnum);
    if (err == 0)
        read_function_table(module);
    return err;
}

void pc_module_close(struct pc_module *module)
{
    free(module->segments);
    free(module->sections);
    free(module->functions.allocation);
    *module = (struct pc_module){0};
}

bool pc_module_may_be_code(const struct pc_module *module, uint64_t start, uint64_t end)
{
    bool has_code_sections = false;
    struct pc_function function;

    for (size_t i = 0; i < module->section_count; i++) {
        const Elf64_Shdr *section = &module->sections[i];

        if (!(section->sh_flags & SHF_EXECINSTR))
            continue;
        if (section->sh_addr < end &&
            (section->sh_addr >= start || start - section->sh_addr < section->sh_size))
            return true;
        has_code_sections = true;
    }
    size_t before_end = pc_eh_count_up_to(&module->functions, end - 1);
    if (pc_module_function_by_index(module, before_end - 1, &function) && function.end > start)
        return true;
    return !has_code_sections || (start <= module->header.e_entry && module->header.e_entry < end &&
                                  module->header.e_entry != 0);
}
