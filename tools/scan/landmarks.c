#include "scan/landmarks.h"

#include "scan/report.h"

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

static void add_symbol(struct pc_landmarks *landmarks, const GElf_Sym *symbol, size_t section_index,
                       const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_global = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    GElf_Shdr section;

    if (name == NULL || *name == '\0' || type == STT_SECTION || type == STT_TLS ||
        gelf_getshdr(elf_getscn(landmarks->elf, section_index), &section) == NULL ||
        !is_loaded_from_file(&section) || symbol->st_value - section.sh_addr >= section.sh_size)
        return;

    /* Assembly often leaves an entry point without a type. A local label may as well be data. */
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && is_global);
    uint64_t start = section.sh_offset + (symbol->st_value - section.sh_addr);

    landmarks->symbols[landmarks->symbol_count++] = (struct pc_symbol){
        .name = name,
        .start = start,
        .end = symbol->st_size != 0 ? start + symbol->st_size : section.sh_offset + section.sh_size,
        .has_size = symbol->st_size != 0,
        .is_code = is_code && (section.sh_flags & SHF_EXECINSTR),
        .is_global = is_global,
    };
}

/* Of several at one place, the best name comes last. */
static int by_start(const void *left, const void *right)
{
    const struct pc_symbol *a = left, *b = right;

    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return 2 * (a->is_code - b->is_code) + (a->is_global - b->is_global);
}

static void read_symbols(struct pc_landmarks *landmarks)
{
    GElf_Shdr header = {0};
    Elf_Data *indices = elf_getdata(find_section(landmarks->elf, SHT_SYMTAB_SHNDX, &header), NULL);
    Elf_Scn *table = find_section(landmarks->elf, SHT_SYMTAB, &header);

    if (table == NULL)
        table = find_section(landmarks->elf, SHT_DYNSYM, &header);
    Elf_Data *data = elf_getdata(table, NULL);
    if (data == NULL)
        return;

    size_t count = data->d_size / sizeof(Elf64_Sym);
    landmarks->symbols = pc_scan_resize(NULL, count, sizeof *landmarks->symbols);
    for (size_t i = 0; i < count && i < INT_MAX; i++) {
        GElf_Sym symbol;
        Elf32_Word large_index = SHN_UNDEF;

        if (gelf_getsymshndx(data, indices, (int)i, &symbol, &large_index) == NULL)
            break;
        add_symbol(landmarks, &symbol,
                   symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : large_index,
                   elf_strptr(landmarks->elf, header.sh_link, symbol.st_name));
    }
    qsort(landmarks->symbols, landmarks->symbol_count, sizeof *landmarks->symbols, by_start);
}

static const struct pc_symbol *symbol_at(const struct pc_landmarks *landmarks, uint64_t offset)
{
    const struct pc_symbol *symbols = landmarks->symbols;
    size_t count = 0;

    for (size_t high = landmarks->symbol_count; count < high;) {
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

static const char *section_at(struct pc_landmarks *landmarks, uint64_t offset)
{
    size_t count, names;

    if (elf_getshdrnum(landmarks->elf, &count) != 0 ||
        elf_getshdrstrndx(landmarks->elf, &names) != 0)
        return NULL;
    /* Questions come in order, and an object may have a section for each function. */
    for (size_t step = 0; step < count; step++) {
        size_t index = (landmarks->last_section + step) % count;
        GElf_Shdr section;

        if (gelf_getshdr(elf_getscn(landmarks->elf, index), &section) != NULL &&
            is_loaded_from_file(&section) && offset - section.sh_offset < section.sh_size) {
            landmarks->last_section = index;
            return elf_strptr(landmarks->elf, names, section.sh_name);
        }
    }
    return NULL;
}

static void look_in_unwind_table(const struct pc_module *module, uint64_t offset,
                                 struct pc_landmark *landmark)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const Elf64_Phdr *segment = &module->segments[i];
        uint64_t within = offset - segment->p_offset;
        struct pc_function function;

        if (segment->p_type == PT_LOAD && within < segment->p_filesz &&
            pc_module_function(module, segment->p_vaddr + within, &function)) {
            landmark->is_in_function = true;
            landmark->into_function = segment->p_vaddr + within - function.start;
            return;
        }
    }
}

struct pc_landmark pc_landmark_at(struct pc_landmarks *landmarks, uint64_t offset)
{
    struct pc_landmark landmark = {0};

    if (landmarks->file == NULL)
        return landmark;
    if (!landmarks->is_read) {
        landmarks->is_read = true;
        landmarks->elf = pc_open_with_libelf(landmarks->file, landmarks->size);
        if (gelf_getclass(landmarks->elf) == ELFCLASS64)
            read_symbols(landmarks);
        /* A failure, as for a relocatable object, leaves the module empty. */
        (void)pc_module_open_file(&landmarks->module, landmarks->file, landmarks->size);
    }
    landmark.section = section_at(landmarks, offset);
    look_in_unwind_table(&landmarks->module, offset, &landmark);

    const struct pc_symbol *symbol = symbol_at(landmarks, offset);
    if (symbol == NULL)
        return landmark;
    uint64_t into_symbol = offset - symbol->start;
    if (landmark.is_in_function && landmark.into_function < into_symbol) {
        if (!symbol->has_size)
            return landmark; /* it names an earlier function */
    } else if (symbol->is_code || symbol->has_size) {
        landmark.is_in_function = symbol->is_code;
        landmark.into_function = into_symbol;
    }
    landmark.symbol = symbol->name;
    landmark.into_symbol = into_symbol;
    return landmark;
}

void pc_landmarks_close(struct pc_landmarks *landmarks)
{
    elf_end(landmarks->elf);
    pc_module_close(&landmarks->module);
    free(landmarks->symbols);
    *landmarks = (struct pc_landmarks){0};
}
