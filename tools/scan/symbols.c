/* Looks an offset up in a file's symbols, sections and unwind table. */
#include "scan/symbols.h"

#include "common/memory.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>

/* How many labels and aliases may stand between a byte and the start of its symbol. */
#define MAX_INNER_SYMBOLS 256

struct pc_symbol {
    const char *name;
    uint64_t start; /* in the file */
    uint64_t end;   /* for a symbol with no size, the end of its section */
    bool has_size;
    bool is_code;
    bool is_global;
};

Elf *pc_open_with_libelf(const unsigned char *bytes, size_t size)
{
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes, size);
}

static bool is_loaded_from_file(const GElf_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && (section->sh_flags & SHF_ALLOC);
}

static Elf_Scn *find_section(Elf *elf, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, header) != NULL && header->sh_type == type)
            return section;
    }
    return NULL;
}

static void add_symbol(struct pc_symbol_tables *tables, const GElf_Sym *symbol,
                       size_t section_index, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    GElf_Shdr section;

    if (name == NULL || *name == '\0' || type == STT_SECTION || type == STT_TLS ||
        gelf_getshdr(elf_getscn(tables->elf, section_index), &section) == NULL ||
        !is_loaded_from_file(&section) || symbol->st_value - section.sh_addr >= section.sh_size)
        return;

    /* Assembly often leaves an entry point without a type. A local label may as well be data. */
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && is_global);
    uint64_t start = section.sh_offset + (symbol->st_value - section.sh_addr);

    tables->symbols[tables->symbol_count++] = (struct pc_symbol){
        .name = name,
        .start = start,
        .end = symbol->st_size != 0 ? start + symbol->st_size : section.sh_offset + section.sh_size,
        .has_size = symbol->st_size != 0,
        .is_code = is_code && (section.sh_flags & SHF_EXECINSTR),
        .is_global = is_global,
    };
}

/* Of several at one place the last is shown, so code sorts after data, and global after local. */
static int by_start(const void *left, const void *right)
{
    const struct pc_symbol *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return 2 * (a->is_code - b->is_code) + (a->is_global - b->is_global);
}

static void read_symbols(struct pc_symbol_tables *tables)
{
    GElf_Shdr header = {0};
    Elf_Data *indices = elf_getdata(find_section(tables->elf, SHT_SYMTAB_SHNDX, &header), NULL);
    Elf_Scn *table = find_section(tables->elf, SHT_SYMTAB, &header);

    if (table == NULL)
        table = find_section(tables->elf, SHT_DYNSYM, &header);
    Elf_Data *data = elf_getdata(table, NULL);
    if (data == NULL)
        return;

    size_t count = data->d_size / sizeof(Elf64_Sym);
    tables->symbols = pc_resize(NULL, count, sizeof *tables->symbols);
    for (size_t i = 0; i < count && i < INT_MAX; i++) {
        GElf_Sym symbol;
        Elf32_Word large_index = SHN_UNDEF;

        if (gelf_getsymshndx(data, indices, (int)i, &symbol, &large_index) == NULL)
            break;
        add_symbol(tables, &symbol, symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : large_index,
                   elf_strptr(tables->elf, header.sh_link, symbol.st_name));
    }
    qsort(tables->symbols, tables->symbol_count, sizeof *tables->symbols, by_start);
}

static const struct pc_symbol *symbol_at(const struct pc_symbol_tables *tables, uint64_t offset)
{
    const struct pc_symbol *symbols = tables->symbols;
    size_t count = 0;

    for (size_t high = tables->symbol_count; count < high;) {
        size_t middle = count + (high - count) / 2;

        if (symbols[middle].start <= offset)
            count = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= count && back <= MAX_INNER_SYMBOLS; back++) {
        if (symbols[count - back].has_size && offset < symbols[count - back].end)
            return &symbols[count - back];
    }
    /* One with no size lasts until the next. */
    return count > 0 && offset < symbols[count - 1].end ? &symbols[count - 1] : NULL;
}

static const char *section_at(struct pc_symbol_tables *tables, uint64_t offset)
{
    size_t count, names;

    if (elf_getshdrnum(tables->elf, &count) != 0 || elf_getshdrstrndx(tables->elf, &names) != 0)
        return NULL;
    /* Questions come in order, and a relocatable object may have a section for each function. */
    for (size_t step = 0; step < count; step++) {
        size_t index = (tables->last_section + step) % count;
        GElf_Shdr section;

        if (gelf_getshdr(elf_getscn(tables->elf, index), &section) != NULL &&
            is_loaded_from_file(&section) && offset - section.sh_offset < section.sh_size) {
            tables->last_section = index;
            return elf_strptr(tables->elf, names, section.sh_name);
        }
    }
    return NULL;
}

static void look_in_unwind_table(const struct pc_object *object, uint64_t offset,
                                 struct pc_location *location)
{
    for (size_t i = 0; i < object->segment_count; i++) {
        const Elf64_Phdr *segment = &object->segments[i];
        uint64_t within = offset - segment->p_offset;
        struct pc_function function;

        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            pc_object_function(object, segment->p_vaddr + within, &function)) {
            location->is_in_function = true;
            location->function_offset = segment->p_vaddr + within - function.start;
            return;
        }
    }
}

struct pc_location pc_locate(struct pc_symbol_tables *tables, uint64_t offset)
{
    struct pc_location location = {0};

    if (tables->file == NULL)
        return location;
    if (!tables->is_read) {
        tables->is_read = true;
        tables->elf = pc_open_with_libelf(tables->file, tables->size);
        if (gelf_getclass(tables->elf) == ELFCLASS64)
            read_symbols(tables);
        /* A failure, as for a relocatable file, leaves the object empty. */
        (void)pc_object_open_file(&tables->object, tables->file, tables->size);
    }
    location.section = section_at(tables, offset);
    look_in_unwind_table(&tables->object, offset, &location);

    const struct pc_symbol *symbol = symbol_at(tables, offset);
    if (symbol == NULL)
        return location;
    uint64_t symbol_offset = offset - symbol->start;
    if (location.is_in_function && location.function_offset < symbol_offset) {
        if (!symbol->has_size)
            return location; /* it names an earlier function */
    } else if (symbol->is_code || symbol->has_size) {
        location.is_in_function = symbol->is_code;
        location.function_offset = symbol_offset;
    }
    location.symbol = symbol->name;
    location.symbol_offset = symbol_offset;
    return location;
}

void pc_symbol_tables_close(struct pc_symbol_tables *tables)
{
    elf_end(tables->elf);
    pc_object_close(&tables->object);
    free(tables->symbols);
    *tables = (struct pc_symbol_tables){0};
}
