/* Runs the rewriter over each executable part of a file, and deals with what it leaves in data. */
#include "rewrite/elf_copy.h"

#include "base/page.h"
#include "common/commands.h"

#include <privcall/privcall.h>

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Executable segments that touch in memory, and so have to be searched as one. */
struct code_range {
    size_t first, end; /* among the program headers */
    struct pc_code code;
};

static bool is_executable(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz > 0;
}

/* Copies the pages of the range after this one, as a loader would map them. */
static bool next_range(const struct pc_elf_copy *copy, struct code_range *range)
{
    struct pc_code *code = &range->code;

    free(code->bytes);
    *range = (struct code_range){.first = range->end, .end = range->end};
    for (; range->end < copy->segment_count; range->end++) {
        const Elf64_Phdr *segment = &copy->segments[range->end];

        if (!is_executable(segment))
            continue;
        if (code->size == 0)
            code->address = pc_page_down(segment->p_vaddr);
        if (pc_page_down(segment->p_vaddr) != code->address + code->size)
            break;
        code->size = pc_page_up(segment->p_vaddr + segment->p_filesz) - code->address;
    }
    if (code->size == 0)
        return false;
    if (code->size > PC_ELF_COPY_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: it has more than 2 GiB of code", copy->path);

    code->bytes = pc_allocate_zeros(code->size, 1);
    for (size_t i = range->first; i < range->end; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];
        uint64_t start = pc_page_down(segment->p_offset);
        uint64_t end = pc_page_up(segment->p_offset + segment->p_filesz);

        if (is_executable(segment))
            memcpy(code->bytes + (pc_page_down(segment->p_vaddr) - code->address),
                   copy->bytes + start, MIN(end, copy->size) - start);
    }
    return true;
}

static size_t room_for(const struct pc_elf_copy *copy)
{
    struct code_range range = {0};
    size_t room = 0;

    while (next_range(copy, &range))
        room += pc_rewrite_room(&range.code);
    return room;
}

static void store(struct pc_elf_copy *copy, const struct code_range *range)
{
    for (size_t i = range->first; i < range->end; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];

        if (is_executable(segment))
            memcpy(copy->bytes + segment->p_offset,
                   range->code.bytes + (segment->p_vaddr - range->code.address), segment->p_filesz);
    }
}

static bool is_data_page(const struct pc_object *object, const struct pc_elf_copy *copy,
                         uint64_t page)
{
    for (size_t i = 0; i < copy->segment_count; i++) {
        const Elf64_Phdr *segment = &copy->segments[i];

        if (is_executable(segment) && page >= pc_page_down(segment->p_vaddr) &&
            page < segment->p_vaddr + segment->p_filesz)
            return !pc_object_may_be_code(object, page, page + PC_PAGE_SIZE);
    }
    return false;
}

/* Takes the right to execute from the run of data pages that holds `address`, if there is one. */
static bool forbid_data_around(const struct pc_object *object, struct pc_elf_copy *copy,
                               uint64_t address, uint64_t *end)
{
    uint64_t start = pc_page_down(address);

    if (!is_data_page(object, copy, start))
        return false;
    for (*end = start; is_data_page(object, copy, *end);)
        *end += PC_PAGE_SIZE;
    while (is_data_page(object, copy, start - PC_PAGE_SIZE))
        start -= PC_PAGE_SIZE;
    pc_elf_copy_forbid_execution(copy, start, *end);
    return true;
}

/* Unlike a loaded program, a file can have its segments moved apart, or given other rights. */
static void fix_layout(const struct pc_object *object, struct pc_elf_copy *copy,
                       struct pc_rewrite_report *report)
{
    uint64_t forbidden_end = 0;

    for (size_t i = 0; i < report->count; i++)
        for (size_t j = 0; j < PC_STRAY_SIZE && report->findings[i].outcome == PC_REWROTE_SLACK;
             j++)
            pc_elf_copy_clear_slack(copy, report->findings[i].address + j);
    for (size_t i = 0; i < report->count; i++) {
        struct pc_rewrite_finding *finding = &report->findings[i];

        if (finding->outcome == PC_LEFT_DATA &&
            (finding->address < forbidden_end ||
             forbid_data_around(object, copy, finding->address, &forbidden_end) ||
             forbid_data_around(object, copy, finding->address + PC_STRAY_SIZE - 1,
                                &forbidden_end))) {
            finding->outcome = PC_REWROTE_DATA_PAGE;
            report->left--;
        }
    }
}

/* A self-extracting program finds its archive from the end of its file. */
static bool has_appended_data(const struct pc_object *object)
{
    uint64_t end = object->header.e_phoff + object->segment_count * sizeof(Elf64_Phdr);

    end = MAX(end, object->header.e_shoff + object->section_count * sizeof(Elf64_Shdr));
    for (size_t i = 0; i < object->segment_count; i++)
        end = MAX(end, object->segments[i].p_offset + object->segments[i].p_filesz);
    for (size_t i = 0; i < object->section_count; i++)
        if (object->sections[i].sh_type != SHT_NOBITS)
            end = MAX(end, object->sections[i].sh_offset + object->sections[i].sh_size);
    while (end < object->file_size && object->file[end] == 0)
        end++;
    return end < object->file_size;
}

void pc_rewrite_segments(const struct pc_object *object, struct pc_elf_copy *copy,
                         struct pc_rewrite_report *report)
{
    size_t room = room_for(copy), used = 0;

    if (room == 0)
        return;
    if (room > PC_ELF_COPY_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: it has over two million occurrences", copy->path);
    struct pc_code spare = {pc_allocate_zeros(room, 1), room, pc_elf_copy_spare_address(copy)};
    for (struct code_range range = {0}; next_range(copy, &range);) {
        int err = pc_rewrite(object, 0, &range.code, &spare, &used, report);
        if (err != 0 && err != -ENOTSUP)
            errx(PC_EXIT_FAILED, "%s: %s", copy->path, privcall_error());
        store(copy, &range);
    }
    fix_layout(object, copy, report);
    spare.size = used;
    if (report->left == 0)
        pc_elf_copy_finish(copy, object, &spare, report);
    free(spare.bytes);

    if (report->left == 0 && copy->has_grown && has_appended_data(object))
        for (; report->left < report->count; report->left++)
            report->findings[report->left].outcome = PC_LEFT_APPENDED;
    if (report->left == 0 && room_for(copy) != 0)
        errx(PC_EXIT_FAILED, "%s: its new layout would have a WRPKRU or XRSTOR too", copy->path);
}
