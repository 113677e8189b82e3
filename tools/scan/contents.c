/* Finds the executable parts of an ELF file, or of each member of an archive. */
#include "scan/contents.h"

#include "base/elf.h"
#include "base/error.h"
#include "base/page.h"
#include "scan/search.h"

#include <ar.h>
#include <errno.h>
#include <gelf.h>
#include <privcall/privcall.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define THIN_ARCHIVE_MAGIC "!<thin>\n"

/* One ELF file, which may be a member of an archive. */
struct input {
    struct pc_scan_report *report;
    struct pc_origin origin;
    struct pc_elf elf;
    struct pc_symbol_tables tables;
};

static void search(struct input *input, const struct pc_area *areas, size_t count, bool is_unlinked)
{
    const struct pc_space space = {.areas = areas, .count = count, .file = input->elf.bytes};
    const struct pc_area_search how = {input->report, &input->origin, &space, &input->tables,
                                       .is_unlinked = is_unlinked};

    for (size_t i = 0; i < count; i++)
        pc_search_area(&how, &areas[i]);
}

/* A loader maps whole pages, each segment over what the one before it mapped. */
static int add_segment(const struct input *input, const Elf64_Phdr *segment, struct pc_area *areas,
                       size_t *count)
{
    uint64_t end = segment->p_vaddr + segment->p_filesz;
    struct pc_area area = {
        .address = pc_page_down(segment->p_vaddr),
        .file_offset = pc_page_down(segment->p_offset),
        .cleared_from = segment->p_memsz > segment->p_filesz ? end : 0,
    };

    if (segment->p_filesz > 0 && (segment->p_vaddr - segment->p_offset) % PC_PAGE_SIZE != 0)
        return pc_fail(EBADMSG, "damaged ELF file: a segment's address and offset differ within a "
                                "page, so it cannot be mapped");
    if (area.file_offset >= input->elf.size || pc_page_up(end) == area.address)
        return 0;
    area.size = MIN(pc_page_up(end) - area.address, input->elf.size - area.file_offset);

    struct pc_area *last = *count > 0 ? &areas[*count - 1] : NULL;
    if (last != NULL && area.address < last->address + last->size) {
        /* The kernel passes over an empty segment, where ld.so maps a page for it. */
        if (segment->p_filesz == 0 || area.address + PC_PAGE_SIZE < last->address + last->size)
            return pc_fail(EBADMSG,
                           "damaged ELF file: its executable segments overlap or are out of order");
        last->size = area.address - last->address;
    }
    areas[(*count)++] = area;
    return 0;
}

/* libelf reports no error for a table that the file cuts short: it only gives no sections. */
static int check_section_table(const struct input *input, Elf *elf)
{
    const Elf64_Ehdr *header = &input->elf.header;
    size_t count = header->e_shnum;

    if (header->e_shoff == 0 && count == 0 && header->e_type != ET_REL)
        return 0;
    /* A very large count is kept in the first section's header. */
    if (count == 0)
        (void)elf_getshdrnum(elf, &count);
    if (header->e_shoff == 0 || count == 0 || header->e_shentsize != sizeof(Elf64_Shdr) ||
        !pc_elf_contains(&input->elf, header->e_shoff, count * sizeof(Elf64_Shdr)))
        return pc_fail(EBADMSG, "damaged ELF file: its section headers are missing or cut short");
    return 0;
}

static int scan_loadable(struct input *input, Elf *elf)
{
    struct pc_object object;
    int err = pc_object_open_file(&object, input->elf.bytes, input->elf.size);

    if (err != 0)
        return err;

    struct pc_area *areas = pc_resize(NULL, object.segment_count, sizeof *areas);
    size_t count = 0;

    for (size_t i = 0; i < object.segment_count && err == 0; i++) {
        if (object.segments[i].p_type == PT_LOAD && (object.segments[i].p_flags & PF_X))
            err = add_segment(input, &object.segments[i], areas, &count);
    }
    if (err == 0) {
        search(input, areas, count, false);
        /* This comes after the search, since the file would still run. */
        err = check_section_table(input, elf);
    }
    free(areas);
    pc_object_close(&object);
    return err;
}

static int scan_section(struct input *input, Elf_Scn *section)
{
    GElf_Shdr header;

    if (gelf_getshdr(section, &header) == NULL)
        return pc_fail(EBADMSG, "damaged ELF file: %s", elf_errmsg(-1));
    if (!(header.sh_flags & SHF_EXECINSTR) || header.sh_type == SHT_NOBITS)
        return 0;
    if (!pc_elf_contains(&input->elf, header.sh_offset, header.sh_size))
        return pc_fail(EBADMSG, "damaged ELF file: section %zu goes past its end",
                       elf_ndxscn(section));
    search(input, &(struct pc_area){.size = header.sh_size, .file_offset = header.sh_offset}, 1,
           true);
    return 0;
}

static int scan_relocatable(struct input *input, Elf *elf)
{
    int err = check_section_table(input, elf);

    if (err == 0 && elf_kind(elf) != ELF_K_ELF)
        err = pc_fail(EBADMSG, "damaged ELF file: its header is not valid");
    for (Elf_Scn *section = NULL; err == 0 && (section = elf_nextscn(elf, section)) != NULL;)
        err = scan_section(input, section);
    return err;
}

static bool scan_elf_file(struct pc_scan_report *report, struct pc_origin origin,
                          const unsigned char *bytes, size_t size)
{
    struct input input = {
        report, origin, {.bytes = bytes, .size = size}, {.file = bytes, .size = size}};
    /* libelf does not say why it rejects a file, and rejects some that the kernel would run. */
    int err = pc_elf_read_header(&input.elf.header, bytes, size, EM_X86_64);

    if (err == 0) {
        Elf *elf = pc_open_with_libelf(bytes, size);
        err = input.elf.header.e_type == ET_REL ? scan_relocatable(&input, elf)
                                                : scan_loadable(&input, elf);
        elf_end(elf);
    }
    if (err != 0 && err != -ENOEXEC)
        pc_report_error(report, &origin, "%s", privcall_error());
    pc_symbol_tables_close(&input.tables);
    return err != -ENOEXEC;
}

/* libelf silently shortens a member that the file cuts off, so this reads the size once more. */
static uint64_t stated_size(const unsigned char *member)
{
    const struct ar_hdr *header = (const struct ar_hdr *)member - 1;
    char digits[sizeof header->ar_size + 1] = {0};

    return strtoull(memcpy(digits, header->ar_size, sizeof header->ar_size), NULL, 10);
}

static bool scan_archive(struct pc_scan_report *report, const char *path,
                         const unsigned char *bytes, size_t size)
{
    Elf *archive = pc_open_with_libelf(bytes, size);
    size_t end = SARMAG, native = 0, foreign = 0;
    Elf *member;

    for (Elf_Cmd next = ELF_C_READ_MMAP; (member = elf_begin(-1, next, archive)) != NULL;) {
        const Elf_Arhdr *header = elf_getarhdr(member);
        size_t start = (size_t)elf_getbase(member);

        if (header == NULL || start < end + sizeof(struct ar_hdr) || start > size ||
            stated_size(bytes + start) > size - start)
            break;
        end = start + stated_size(bytes + start);
        if (scan_elf_file(report, (struct pc_origin){path, header->ar_name, 0}, bytes + start,
                          end - start))
            native++;
        else if (header->ar_name[0] != '/') /* the archive's own tables */
            foreign++;
        next = elf_next(member);
        elf_end(member);
    }
    elf_end(member);
    elf_end(archive);

    if (end + end % 2 < size) {
        pc_report_error(report, &(struct pc_origin){.path = path},
                        "damaged archive: it cannot be read from byte %zu on", end);
    } else if (native == 0 && foreign > 0) {
        pc_fail(ENOEXEC, "an archive with no x86-64 ELF file in it");
        return false;
    }
    report->passed_over += foreign;
    return true;
}

bool pc_scan_contents(struct pc_scan_report *report, const char *path, const unsigned char *bytes,
                      size_t size)
{
    if (size >= SARMAG && memcmp(bytes, ARMAG, SARMAG) == 0)
        return scan_archive(report, path, bytes, size);
    if (size >= SARMAG && memcmp(bytes, THIN_ARCHIVE_MAGIC, SARMAG) == 0) {
        pc_fail(ENOEXEC, "a thin archive, which holds no code; scan the objects that it names");
        return false;
    }
    return scan_elf_file(report, (struct pc_origin){.path = path}, bytes, size);
}
