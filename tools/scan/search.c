/* Reads an area in chunks, and describes each occurrence in it. */
#include "scan/search.h"

#include "codescan/safe_sequences.h"

#include <inttypes.h>
#include <sys/param.h>

/* Small enough to stay in the cache between the copy and the search. */
#define CHUNK_SIZE (64 << 10)
/* More than any prefixes before an instruction, and than the instruction with its check. */
#define REACH 32

static bool is_safe(const struct pc_area_search *search, const struct pc_area *area,
                    uint64_t address)
{
    unsigned char bytes[2 * REACH];
    size_t before = MIN(REACH, address - area->address);
    uint64_t start = address - before;
    size_t size = pc_space_read(search->space, start, bytes, sizeof bytes);

    if (area->cleared_from != 0)
        size = area->cleared_from > start ? MIN(size, area->cleared_from - start) : 0;
    /* Unlinked code is judged as if it were in the middle of a page. */
    return pc_find_is_safe(bytes, size, before,
                           search->is_unlinked ? PC_SAFE_PAGE_SIZE / 2 : start);
}

static void report_occurrence(const struct pc_area_search *search, const struct pc_area *area,
                              struct pc_cursor *cursor, uint64_t within, enum pc_stray_kind kind)
{
    struct pc_scan_finding finding = {
        .kind = kind,
        .address = area->address + within,
        .file_offset = area->file_offset + within,
        .is_gate = search->is_guard && within + PC_STRAY_SIZE <= area->size,
    };

    finding.is_safe = finding.is_gate || is_safe(search, area, finding.address);
    finding.location = pc_locate(search->tables, finding.file_offset);
    if (finding.location.is_in_function)
        finding.place =
            pc_place_of(search->space, cursor, finding.address - finding.location.function_offset,
                        finding.address);
    pc_report_finding(search->report, search->origin, &finding);
}

void pc_search_area(const struct pc_area_search *search, const struct pc_area *area)
{
    /* With the bytes that would end an occurrence which begins in the chunk. */
    static unsigned char chunk[CHUNK_SIZE + PC_STRAY_SIZE - 1];
    struct pc_cursor cursor = {0};
    enum pc_stray_kind kind;

    for (uint64_t done = 0; done < area->size; done += CHUNK_SIZE) {
        size_t wanted = MIN(CHUNK_SIZE, area->size - done);
        size_t size =
            pc_space_read(search->space, area->address + done, chunk, wanted + PC_STRAY_SIZE - 1);

        for (size_t at = 0; (at = pc_find_next(chunk, size, at, &kind)) < size; at++)
            report_occurrence(search, area, &cursor, done + at, kind);
        search->report->code_bytes += MIN(size, wanted);
        if (size < wanted) {
            pc_report_error(search->report, search->origin,
                            "cannot read the memory from 0x%" PRIx64 " to 0x%" PRIx64,
                            area->address + done + size, area->address + area->size);
            return;
        }
        pc_report_progress(search->report);
    }
}
