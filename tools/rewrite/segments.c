#include "rewrite/segments.h"

#include "common/commands.h"

#include <privcall/privcall.h>

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Executable segments that touch in memory, and so have to be searched as one. */
struct stretch {
    size_t first, end; /* among the program headers */
    struct pc_code code;
};

static bool is_executable(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && segment->p_filesz > 0;
}

/* Copies the pages of the stretch after this one, as a loader would map them. */
static bool next_stretch(const struct pc_image *image, struct stretch *stretch)
{
    struct pc_code *code = &stretch->code;

    free(code->bytes);
    *stretch = (struct stretch){.first = stretch->end, .end = stretch->end};
    for (; stretch->end < image->segment_count; stretch->end++) {
        const Elf64_Phdr *segment = &image->segments[stretch->end];

        if (!is_executable(segment))
            continue;
        if (code->size == 0)
            code->address = pc_module_page_down(segment->p_vaddr);
        if (pc_module_page_down(segment->p_vaddr) != code->address + code->size)
            break;
        code->size = pc_module_page_up(segment->p_vaddr + segment->p_filesz) - code->address;
    }
    if (code->size == 0)
        return false;
    if (code->size > PC_IMAGE_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: it has more than 2 GiB of code", image->path);

    code->bytes = pc_image_allocate(code->size, 1);
    for (size_t i = stretch->first; i < stretch->end; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t start = pc_module_page_down(segment->p_offset);
        uint64_t end = pc_module_page_up(segment->p_offset + segment->p_filesz);

        if (is_executable(segment))
            memcpy(code->bytes + (pc_module_page_down(segment->p_vaddr) - code->address),
                   image->bytes + start, (end < image->size ? end : image->size) - start);
    }
    return true;
}

static size_t room_for(const struct pc_image *image)
{
    struct stretch stretch = {0};
    size_t room = 0;

    while (next_stretch(image, &stretch))
        room += pc_rewrite_room(&stretch.code);
    return room;
}

static void store(struct pc_image *image, const struct stretch *stretch)
{
    for (size_t i = stretch->first; i < stretch->end; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (is_executable(segment))
            memcpy(image->bytes + segment->p_offset,
                   stretch->code.bytes + (segment->p_vaddr - stretch->code.address),
                   segment->p_filesz);
    }
}

static bool is_data_page(const struct pc_module *module, const struct pc_image *image,
                         uint64_t page)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];

        if (is_executable(segment) && page >= pc_module_page_down(segment->p_vaddr) &&
            page < segment->p_vaddr + segment->p_filesz)
            return !pc_module_may_be_code(module, page, page + PC_MODULE_PAGE_SIZE);
    }
    return false;
}

/* Takes the right to execute from the run of data pages that holds `address`, if there is one. */
static bool forbid_data_around(const struct pc_module *module, struct pc_image *image,
                               uint64_t address, uint64_t *end)
{
    uint64_t start = pc_module_page_down(address);

    if (!is_data_page(module, image, start))
        return false;
    for (*end = start; is_data_page(module, image, *end);)
        *end += PC_MODULE_PAGE_SIZE;
    while (is_data_page(module, image, start - PC_MODULE_PAGE_SIZE))
        start -= PC_MODULE_PAGE_SIZE;
    pc_image_forbid_execution(image, start, *end);
    return true;
}

/* What only a file allows: its pages can change their rights, and its segments can move apart. */
static void deal_with_data(const struct pc_module *module, struct pc_image *image,
                           struct pc_rewrite_report *report)
{
    uint64_t forbidden_end = 0;

    for (size_t i = 0; i < report->count; i++)
        for (size_t j = 0; j < PC_STRAY_SIZE && report->findings[i].outcome == PC_REWROTE_SLACK;
             j++)
            pc_image_clear_slack(image, report->findings[i].address + j);
    for (size_t i = 0; i < report->count; i++) {
        struct pc_finding *finding = &report->findings[i];

        if (finding->outcome == PC_LEFT_DATA &&
            (finding->address < forbidden_end ||
             forbid_data_around(module, image, finding->address, &forbidden_end) ||
             forbid_data_around(module, image, finding->address + PC_STRAY_SIZE - 1,
                                &forbidden_end))) {
            finding->outcome = PC_REWROTE_DATA_PAGE;
            report->left--;
        }
    }
}

static uint64_t later(uint64_t end, uint64_t offset, uint64_t size)
{
    return offset + size > end ? offset + size : end;
}

/* A self-extracting program finds its archive from the end of its file. */
static bool has_appended_data(const struct pc_module *module)
{
    uint64_t end = later(0, module->header.e_phoff, module->segment_count * sizeof(Elf64_Phdr));

    end = later(end, module->header.e_shoff, module->section_count * sizeof(Elf64_Shdr));
    for (size_t i = 0; i < module->segment_count; i++)
        end = later(end, module->segments[i].p_offset, module->segments[i].p_filesz);
    for (size_t i = 0; i < module->section_count; i++)
        if (module->sections[i].sh_type != SHT_NOBITS)
            end = later(end, module->sections[i].sh_offset, module->sections[i].sh_size);
    while (end < module->file_size && module->file[end] == 0)
        end++;
    return end < module->file_size;
}

void pc_rewrite_segments(const struct pc_module *module, struct pc_image *image,
                         struct pc_rewrite_report *report)
{
    size_t room = room_for(image), used = 0;

    if (room == 0)
        return;
    if (room > PC_IMAGE_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: it has over two million occurrences", image->path);
    struct pc_code spare = {pc_image_allocate(room, 1), room, pc_image_spare_address(image)};
    for (struct stretch stretch = {0}; next_stretch(image, &stretch);) {
        int err = pc_rewrite(module, 0, &stretch.code, &spare, &used, report);
        if (err != 0 && err != -ENOTSUP)
            errx(PC_EXIT_FAILED, "%s: %s", image->path, privcall_error());
        store(image, &stretch);
    }
    deal_with_data(module, image, report);
    spare.size = used;
    if (report->left == 0)
        pc_image_finish(image, module, &spare, report);
    free(spare.bytes);

    if (report->left == 0 && image->has_grown && has_appended_data(module))
        for (; report->left < report->count; report->left++)
            report->findings[report->left].outcome = PC_LEFT_APPENDED;
    if (report->left == 0 && room_for(image) != 0)
        errx(PC_EXIT_FAILED, "%s: its new layout would have a WRPKRU or XRSTOR too", image->path);
}
