/*
 * Preloaded, this rewrites every object of a running program, as the pkey back end does. It prints
 * a line for each occurrence. With WITHOUT_UNWIND_ENTRIES set, it does not register any.
 */
#include "base/page.h"
#include "codescan/decoder.h"
#include "codescan/rewrite.h"
#include "codescan/unwind.h"

#include <privcall/privcall.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define STEP           ((uint64_t)1 << 20)
#define MAX_STEPS      1024
#define EH_FRAME_ROOM  ((size_t)1 << 20)
#define EXIT_SOME_LEFT 99

void __register_frame(void *entries);

static unsigned char *map_near(uint64_t address, size_t size)
{
    for (uint64_t step = 1; step < MAX_STEPS; step++) {
        void *memory = mmap((void *)(address + step * STEP), size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (memory != MAP_FAILED)
            return memory;
    }
    errx(1, "no room near %#lx", address);
}

/* Each row gets a table of its own. From gcc 13 on, the spans of two tables must not overlap. */
static void register_rows(const struct pc_rewrite_report *report, unsigned char *tables)
{
    size_t used = 0;

    for (size_t i = 0; i < report->row_count; i++) {
        const struct pc_rewrite_report one = {.rows = &report->rows[i], .row_count = 1};
        unsigned char *table = tables + used;

        used += pc_rewrite_eh_frame(&one, NULL, 0);
        if (used > EH_FRAME_ROOM)
            errx(1, "the unwind entries do not fit");
        pc_rewrite_eh_frame(&one, table, (uint64_t)table);
        __register_frame(table);
    }
}

static void rewrite_segment(const struct dl_phdr_info *loaded, const Elf64_Phdr *segment)
{
    uint64_t start = pc_page_down(loaded->dlpi_addr + segment->p_vaddr);
    size_t size = pc_page_up(loaded->dlpi_addr + segment->p_vaddr + segment->p_memsz) - start;
    const struct pc_code live = {(unsigned char *)start, size, start};
    size_t room = pc_page_up(pc_rewrite_room(&live)), used = 0;
    struct pc_rewrite_report report = {0};
    struct pc_object object;

    if (room == 0)
        return;
    unsigned char *near = map_near(start, room + EH_FRAME_ROOM);
    struct pc_code spare = {near, room, (uint64_t)near};
    struct pc_code code = {map_near(start, size), size, start};
    memcpy(code.bytes, live.bytes, size);
    if (pc_object_open_loaded(&object, loaded) != 0 ||
        pc_rewrite(&object, loaded->dlpi_addr, &code, &spare, &used, &report) != 0)
        errx(EXIT_SOME_LEFT, "%s: %s", loaded->dlpi_name, privcall_error());
    if (mprotect(near, room, PROT_READ | PROT_EXEC) != 0 ||
        mprotect(code.bytes, size, PROT_READ | PROT_EXEC) != 0 ||
        mremap(code.bytes, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, live.bytes) == MAP_FAILED)
        err(1, "cannot swap the pages in");
    if (pc_rewrite_room(&live) != 0 || pc_rewrite_room(&spare) != 0)
        errx(1, "an occurrence is left");

    if (getenv("WITHOUT_UNWIND_ENTRIES") == NULL)
        register_rows(&report, near + room);
    for (size_t i = 0; i < report.count; i++)
        fprintf(stderr, "%s %s %s\n", basename(loaded->dlpi_name),
                pc_outcome_name(report.findings[i].outcome),
                report.findings[i].spans_several ? "several" : "one");
    pc_rewrite_report_free(&report);
    pc_object_close(&object);
}

static int rewrite_object(struct dl_phdr_info *loaded, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_LOAD && (loaded->dlpi_phdr[i].p_flags & PF_X))
            rewrite_segment(loaded, &loaded->dlpi_phdr[i]);
    return 0;
}

__attribute__((constructor)) static void rewrite_everything(void)
{
    if (pc_decoder_load() != 0)
        errx(1, "%s", privcall_error());
    dl_iterate_phdr(rewrite_object, NULL);
}
