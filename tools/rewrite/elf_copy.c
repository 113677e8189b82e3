/* Changes an ELF file's layout: splits segments, moves them apart, and adds new ones. */
#include "rewrite/elf_copy.h"

#include "base/page.h"
#include "codescan/eh_frame.h"
#include "codescan/unwind.h"
#include "common/commands.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#define MAX_GAP_ALIGNMENT   ((uint64_t)2 << 20)
#define MAX_INTERPRETER_BSS ((uint64_t)1 << 20)
/* Linux takes no more than fit in 64 KiB. */
#define MAX_SEGMENTS (65536 / sizeof(Elf64_Phdr))
/* .eh_frame_hdr starts with a version, three encodings, a pointer to .eh_frame and a count. */
#define TABLE_HEADER_SIZE 12

static _Noreturn void refuse(const struct pc_elf_copy *copy, const char *cause)
{
    errx(PC_EXIT_FAILED, "%s: %s", copy->path, cause);
}

void *pc_allocate_zeros(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (memory == NULL)
        errx(PC_EXIT_FAILED, "out of memory");
    return memory;
}

static void check_layout(const struct pc_elf_copy *copy)
{
    uint64_t end = 0;

    for (size_t i = 0; i < copy->segment_count; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];

        if (segment->p_type != PT_LOAD)
            continue;
        if ((segment->p_vaddr - segment->p_offset) % PC_PAGE_SIZE != 0)
            refuse(copy, "damaged ELF file: a segment's address and offset disagree");
        if (segment->p_vaddr < end)
            refuse(copy, "its segments are out of order, or share a page of memory");
        end = pc_page_up(segment->p_vaddr + segment->p_memsz);
    }
    if (end == 0)
        refuse(copy, "damaged ELF file: it has nothing to load");
}

void pc_elf_copy_open(struct pc_elf_copy *copy, const char *path, const struct pc_object *object)
{
    *copy = (struct pc_elf_copy){
        .path = path,
        .bytes = pc_allocate_zeros(object->file_size, 1),
        .size = object->file_size,
        .header = object->header,
        .segments = pc_allocate_zeros(MAX_SEGMENTS, sizeof(Elf64_Phdr)),
        .segment_count = object->segment_count,
        .sections = pc_allocate_zeros(object->section_count, sizeof(Elf64_Shdr)),
        .section_count = object->section_count,
    };
    if (object->segment_count > MAX_SEGMENTS)
        refuse(copy, "it has too many program headers");
    memcpy(copy->bytes, object->file, object->file_size);
    memcpy(copy->segments, object->segments, object->segment_count * sizeof(Elf64_Phdr));
    for (size_t i = 0; i < object->section_count; i++)
        copy->sections[i] = object->sections[i];
    check_layout(copy);
}

void pc_elf_copy_close(struct pc_elf_copy *copy)
{
    free(copy->bytes);
    free(copy->segments);
    free(copy->sections);
}

static Elf64_Phdr *last_load(const struct pc_elf_copy *copy)
{
    Elf64_Phdr *segment = &copy->segments[copy->segment_count - 1];

    while (segment->p_type != PT_LOAD)
        segment--;
    return segment;
}

static Elf64_Phdr *find_segment(const struct pc_elf_copy *copy, uint32_t type)
{
    for (size_t i = 0; i < copy->segment_count; i++)
        if (copy->segments[i].p_type == type)
            return &copy->segments[i];
    return NULL;
}

uint64_t pc_elf_copy_spare_address(const struct pc_elf_copy *copy)
{
    const Elf64_Phdr *last = last_load(copy);

    /* A page is left between, so that no occurrence spans the old code and the new. */
    return pc_page_up(last->p_vaddr + last->p_memsz) + PC_PAGE_SIZE;
}

static Elf64_Phdr *insert_after(struct pc_elf_copy *copy, Elf64_Phdr *before, Elf64_Phdr segment)
{
    if (copy->segment_count == MAX_SEGMENTS)
        refuse(copy, "it would have too many program headers");
    Elf64_Phdr *end = &copy->segments[copy->segment_count++];
    memmove(before + 2, before + 1, (size_t)(end - before - 1) * sizeof segment);
    before[1] = segment;
    return before + 1;
}

static void insert_zeros(struct pc_elf_copy *copy, uint64_t offset, uint64_t size)
{
    if (size > PC_ELF_COPY_MAX_SIZE - copy->size)
        refuse(copy, "the result would be larger than 2 GiB");
    unsigned char *bytes = pc_allocate_zeros(copy->size + size, 1);
    memcpy(bytes, copy->bytes, offset);
    memcpy(bytes + offset + size, copy->bytes + offset, copy->size - offset);
    free(copy->bytes);
    copy->bytes = bytes;
    copy->size += size;
    copy->has_grown = true;
}

/* Moves a part of the file up by `gap`, if it starts at `offset` or later. */
static void shift(const struct pc_elf_copy *copy, uint64_t *start, uint64_t size, uint64_t offset,
                  uint64_t gap)
{
    if (*start >= offset)
        *start += gap;
    else if (size > offset - *start)
        refuse(copy, "parts of the file overlap, so it cannot be laid out anew");
}

/* Puts `at_least` zeros or more at `offset`, and moves what follows with its alignment kept. */
static void open_gap(struct pc_elf_copy *copy, uint64_t offset, uint64_t at_least)
{
    Elf64_Ehdr *header = &copy->header;
    uint64_t gap = PC_PAGE_SIZE;

    for (size_t i = 0; i < copy->segment_count; i++)
        while (gap < at_least || (gap < copy->segments[i].p_align && gap < MAX_GAP_ALIGNMENT))
            gap *= 2;
    if (offset < sizeof *header || offset > copy->size)
        refuse(copy, "damaged ELF file: a segment starts or ends in an impossible place");
    for (size_t i = 0; i < copy->segment_count; i++)
        shift(copy, &copy->segments[i].p_offset, copy->segments[i].p_filesz, offset, gap);
    for (size_t i = 0; i < copy->section_count; i++) {
        Elf64_Shdr *section = &copy->sections[i];
        shift(copy, &section->sh_offset, section->sh_type == SHT_NOBITS ? 0 : section->sh_size,
              offset, gap);
    }
    shift(copy, &header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr), offset, gap);
    shift(copy, &header->e_shoff, copy->section_count * sizeof(Elf64_Shdr), offset, gap);
    insert_zeros(copy, offset, gap);
}

void pc_elf_copy_clear_slack(struct pc_elf_copy *copy, uint64_t address)
{
    for (size_t i = 0; i < copy->segment_count; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];
        uint64_t end = segment->p_vaddr + segment->p_filesz;
        uint64_t offset = segment->p_offset + (address - segment->p_vaddr);

        if (segment->p_type != PT_LOAD || segment->p_filesz == 0 || offset >= copy->size ||
            copy->bytes[offset] == 0)
            continue;
        if (address >= pc_page_down(segment->p_vaddr) && address < segment->p_vaddr)
            open_gap(copy, segment->p_offset, 0);
        else if (address >= end && address < pc_page_up(end))
            open_gap(copy, segment->p_offset + segment->p_filesz, 0);
    }
}

static void split_at(struct pc_elf_copy *copy, uint64_t address)
{
    for (size_t i = 0; i < copy->segment_count; i++) {
        Elf64_Phdr *head = &copy->segments[i], tail = *head;
        uint64_t size = address - head->p_vaddr;

        if (head->p_type != PT_LOAD || size == 0 || size >= head->p_filesz)
            continue;
        head->p_filesz = head->p_memsz = size;
        tail.p_offset += size;
        tail.p_vaddr += size;
        tail.p_paddr += size;
        tail.p_filesz -= size;
        tail.p_memsz -= size;
        insert_after(copy, head, tail);
        return;
    }
}

void pc_elf_copy_forbid_execution(struct pc_elf_copy *copy, uint64_t start, uint64_t end)
{
    split_at(copy, start);
    split_at(copy, end);
    for (size_t i = 0; i < copy->segment_count; i++) {
        Elf64_Phdr *segment = &copy->segments[i];

        if (segment->p_type == PT_LOAD && segment->p_vaddr >= start && segment->p_vaddr < end)
            segment->p_flags = (segment->p_flags & ~PF_X) | PF_R;
    }
}

/*
 * Before Linux 6.7, an interpreter gets zeroed memory only after its last segment. The zeros fill
 * the last page, since ld.so starts its heap there.
 */
static void store_interpreters_bss(struct pc_elf_copy *copy)
{
    Elf64_Phdr *last = last_load(copy);
    uint64_t size = last->p_memsz - last->p_filesz;

    if (copy->header.e_type != ET_DYN || copy->header.e_entry == 0 ||
        find_segment(copy, PT_INTERP) != NULL || last->p_filesz == 0 || size == 0 ||
        size > MAX_INTERPRETER_BSS)
        return;
    open_gap(copy, last->p_offset + last->p_filesz,
             pc_page_up(last->p_vaddr + last->p_memsz) - (last->p_vaddr + last->p_filesz));
    last->p_filesz = last->p_memsz;
}

static unsigned char *add_load(struct pc_elf_copy *copy, uint32_t flags, uint64_t offset,
                               uint64_t address, uint64_t size)
{
    insert_zeros(copy, copy->size, offset + size - copy->size);
    insert_after(copy, last_load(copy),
                 (Elf64_Phdr){PT_LOAD, flags, offset, address, address, size, size, PC_PAGE_SIZE});
    return copy->bytes + offset;
}

static int32_t offset_from(const struct pc_elf_copy *copy, uint64_t base, uint64_t address)
{
    int64_t distance = (int64_t)(address - base);

    if (distance != (int32_t)distance)
        refuse(copy, "its unwind table would be more than 2 GiB from its code");
    return (int32_t)distance;
}

/* An unwinder reads one table for each object, so the new one has the old entries too. */
static void write_table(const struct pc_elf_copy *copy, const struct pc_function_table *old,
                        const struct pc_rewrite_report *report, unsigned char *bytes,
                        uint64_t address, uint64_t entries)
{
    static const unsigned char encodings[] = {1, PC_EH_FROM_HERE | PC_EH_SDATA4, PC_EH_UDATA4,
                                              PC_EH_FROM_TABLE | PC_EH_SDATA4};
    size_t count = old->count + report->row_count;
    int32_t words[] = {offset_from(copy, address + 4, old->eh_frame), (int32_t)count};
    struct pc_eh_pair *pairs = (void *)(bytes + TABLE_HEADER_SIZE);

    memcpy(bytes, encodings, sizeof encodings);
    memcpy(bytes + sizeof encodings, words, sizeof words);
    for (size_t i = 0; i < old->count; i++) {
        struct pc_eh_pair pair = pc_eh_pair_at(old, i);
        pairs[i].function = offset_from(copy, address, old->base + (uint64_t)pair.function);
        pairs[i].entry = offset_from(copy, address, old->base + (uint64_t)pair.entry);
    }
    for (size_t i = 0; i < report->row_count; i++) {
        struct pc_eh_pair *pair = &pairs[old->count + i];
        pair->function = offset_from(copy, address, report->rows[i].address);
        pair->entry = offset_from(copy, address, entries + pc_unwind_entry_offset(i));
    }
    pc_eh_sort_pairs(pairs, count);
}

static void point_at(Elf64_Phdr *segment, uint64_t offset, uint64_t address, uint64_t size)
{
    segment->p_offset = offset;
    segment->p_vaddr = segment->p_paddr = address;
    segment->p_filesz = segment->p_memsz = size;
}

/*
 * Adds a read-only segment for the longer list of program headers, and the unwind tables. ld.so
 * itself, and Linux before 5.18, look for the headers at e_phoff from the first segment's start in
 * memory.
 */
static void add_tables(struct pc_elf_copy *copy, const struct pc_function_table *functions,
                       const struct pc_rewrite_report *report)
{
    bool unwinds = report->row_count > 0;

    if (unwinds && find_segment(copy, PT_GNU_EH_FRAME) == NULL)
        insert_after(copy, &copy->segments[copy->segment_count - 1],
                     (Elf64_Phdr){.p_type = PT_GNU_EH_FRAME, .p_flags = PF_R, .p_align = 4});
    const Elf64_Phdr *first = find_segment(copy, PT_LOAD), *last = last_load(copy);
    uint64_t base = first->p_vaddr - first->p_offset;
    uint64_t offset = pc_page_up(last->p_vaddr + last->p_memsz) - base;
    if (offset < copy->size)
        offset = pc_page_up(copy->size);

    size_t headers_size = (copy->segment_count + 1) * sizeof(Elf64_Phdr);
    size_t entries_size = unwinds ? pc_rewrite_eh_frame(report, NULL, 0) : 0;
    size_t table_size = unwinds ? TABLE_HEADER_SIZE + (functions->count + report->row_count) *
                                                          sizeof(struct pc_eh_pair)
                                : 0;
    size_t table = headers_size + entries_size;
    uint64_t address = base + offset;
    /* It fills whole pages, since Linux before 6.7 zeroes the rest of an interpreter's last. */
    unsigned char *bytes = add_load(copy, PF_R, offset, address, pc_page_up(table + table_size));

    copy->header.e_phoff = offset;
    copy->header.e_phnum = (uint16_t)copy->segment_count;
    if (find_segment(copy, PT_PHDR) != NULL)
        point_at(find_segment(copy, PT_PHDR), offset, address, headers_size);
    if (unwinds) {
        pc_rewrite_eh_frame(report, bytes + headers_size, address + headers_size);
        write_table(copy, functions, report, bytes + table, address + table,
                    address + headers_size);
        point_at(find_segment(copy, PT_GNU_EH_FRAME), offset + table, address + table, table_size);
    }
}

void pc_elf_copy_finish(struct pc_elf_copy *copy, const struct pc_object *object,
                        const struct pc_code *trampolines, const struct pc_rewrite_report *report)
{
    if (trampolines->size > 0 || copy->segment_count > copy->header.e_phnum) {
        store_interpreters_bss(copy);
        if (trampolines->size > 0)
            memcpy(add_load(copy, PF_R | PF_X, pc_page_up(copy->size), trampolines->address,
                            trampolines->size),
                   trampolines->bytes, trampolines->size);
        add_tables(copy, &object->functions, report);
    }
    memcpy(copy->bytes, &copy->header, sizeof copy->header);
    memcpy(copy->bytes + copy->header.e_phoff, copy->segments,
           copy->segment_count * sizeof(Elf64_Phdr));
    if (copy->section_count > 0)
        memcpy(copy->bytes + copy->header.e_shoff, copy->sections,
               copy->section_count * sizeof(Elf64_Shdr));
}
