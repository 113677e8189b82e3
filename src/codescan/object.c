/* Opens an object: copies its headers, and finds its table of functions. */
#include "codescan/object.h"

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

static int read_sections(struct pc_object *object, const struct pc_elf *elf)
{
    const Elf64_Ehdr *header = &object->header;
    size_t size = header->e_shnum * sizeof(Elf64_Shdr);

    if (header->e_shentsize != sizeof(Elf64_Shdr) || !pc_elf_contains(elf, header->e_shoff, size))
        return 0;
    object->sections = copy_of(object->file + header->e_shoff, size);
    if (object->sections == NULL)
        return pc_fail(ENOMEM, "no memory for the section headers");
    object->section_count = header->e_shnum;
    return 0;
}

static const Elf64_Shdr *find_eh_frame(const struct pc_object *object, const struct pc_elf *elf)
{
    static const char name[] = ".eh_frame";

    if (object->header.e_shstrndx >= object->section_count)
        return NULL;
    uint64_t names = object->sections[object->header.e_shstrndx].sh_offset;
    for (size_t i = 0; i < object->section_count; i++) {
        uint64_t offset = names + object->sections[i].sh_name;
        if (pc_elf_contains(elf, offset, sizeof name) &&
            memcmp(object->file + offset, name, sizeof name) == 0)
            return &object->sections[i];
    }
    return NULL;
}

static void read_function_table(struct pc_object *object)
{
    const Elf64_Phdr *table = pc_object_segment(object, PT_GNU_EH_FRAME);

    if (table != NULL)
        pc_eh_read_table(object, table->p_vaddr);
}

static int find_functions(struct pc_object *object, const struct pc_elf *elf)
{
    read_function_table(object);
    if (object->functions.count > 0)
        return 0;
    /* A program linked with -static has no table. */
    const Elf64_Shdr *section = find_eh_frame(object, elf);
    return section != NULL ? pc_eh_make_table(object, section->sh_addr, section->sh_size) : 0;
}

static int copy_segments(struct pc_object *object, const void *headers, size_t count)
{
    object->segments = copy_of(headers, count * sizeof(Elf64_Phdr));
    if (object->segments == NULL)
        return pc_fail(ENOMEM, "no memory for the program headers");
    object->segment_count = count;
    return 0;
}

int pc_object_open_file(struct pc_object *object, const void *bytes, size_t size)
{
    struct pc_elf elf;
    int err = pc_elf_open(&elf, bytes, size, EM_X86_64);

    *object = (struct pc_object){.file = bytes, .file_size = size, .header = elf.header};
    if (err == 0)
        err = copy_segments(object, elf.bytes + elf.header.e_phoff, elf.header.e_phnum);
    if (err == 0)
        err = read_sections(object, &elf);
    if (err == 0)
        err = find_functions(object, &elf);
    if (err != 0)
        pc_object_close(object);
    return err;
}

int pc_object_open_loaded(struct pc_object *object, const struct dl_phdr_info *loaded)
{
    *object = (struct pc_object){.load_bias = loaded->dlpi_addr};

    int err = copy_segments(object, loaded->dlpi_phdr, loaded->dlpi_phnum);
    if (err == 0)
        read_function_table(object);
    return err;
}

void pc_object_close(struct pc_object *object)
{
    free(object->segments);
    free(object->sections);
    free(object->functions.allocation);
    *object = (struct pc_object){0};
}

bool pc_object_may_be_code(const struct pc_object *object, uint64_t start, uint64_t end)
{
    bool has_code_sections = false;
    struct pc_function function;

    for (size_t i = 0; i < object->section_count; i++) {
        const Elf64_Shdr *section = &object->sections[i];

        if (!(section->sh_flags & SHF_EXECINSTR))
            continue;
        if (section->sh_addr < end &&
            (section->sh_addr >= start || start - section->sh_addr < section->sh_size))
            return true;
        has_code_sections = true;
    }
    size_t before_end = pc_eh_count_up_to(&object->functions, end - 1);
    if (pc_object_function_by_index(object, before_end - 1, &function) && function.end > start)
        return true;
    return !has_code_sections || (start <= object->header.e_entry && object->header.e_entry < end &&
                                  object->header.e_entry != 0);
}
