/* Reads an area in chunks, and finds where each occurrence lies among its instructions. */
#include "scan/search.h"

#include "codescan/safe_sequences.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Small enough to stay in the cache between the copy and the search. */
#define CHUNK_SIZE (64 << 10)
/* More than any prefixes before an instruction, and than the instruction with its check. */
#define REACH 32

/* How far decoding has come, so that a function with many occurrences is decoded once. */
struct cursor {
    uint64_t function;
    uint64_t instruction;
};

static int compare_with_area(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct pc_area *area = item;

    return address < area->address ? -1 : address - area->address >= area->size;
}

static const struct pc_area *area_at(const struct pc_space *space, uint64_t address)
{
    return bsearch(&address, space->areas, space->count, sizeof *space->areas, compare_with_area);
}

/* Goes on from an area into one that adjoins it. Returns how many bytes there were. */
static size_t read_space(const struct pc_space *space, uint64_t address, unsigned char *buffer,
                         size_t size)
{
    const struct pc_area *area;
    size_t done = 0;

    while (done < size && (area = area_at(space, address + done)) != NULL) {
        uint64_t within = address + done - area->address;
        ssize_t count = (ssize_t)MIN(size - done, area->size - within);

        if (space->file != NULL)
            memcpy(buffer + done, space->file + area->file_offset + within, (size_t)count);
        else
            count = pread(space->memory, buffer + done, (size_t)count, (off_t)(address + done));
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return done;
}

static bool decode_at(const struct pc_space *space, uint64_t address,
                      struct pc_instruction *instruction)
{
    unsigned char bytes[PC_MAX_INSTRUCTION_SIZE];

    return pc_decode(bytes, read_space(space, address, bytes, sizeof bytes), instruction);
}

/* Decodes from `function` up to `address`. A cursor starts as zeros, and serves one space. */
static struct pc_scan_place place_of(const struct pc_space *space, struct cursor *cursor,
                                     uint64_t function, uint64_t address)
{
    struct pc_instruction current, next;

    if (cursor->function != function || cursor->instruction > address)
        *cursor = (struct cursor){function, function};
    for (;; cursor->instruction += current.length) {
        if (!decode_at(space, cursor->instruction, &current))
            return (struct pc_scan_place){.kind = PC_PLACE_UNDECODED};
        if (address - cursor->instruction < current.length)
            break;
    }

    struct pc_scan_place place = {.instruction = current.mnemonic};
    size_t first = address - cursor->instruction;

    if (first + PC_STRAY_SIZE > current.length) {
        place.kind = PC_PLACE_ACROSS;
        if (decode_at(space, cursor->instruction + current.length, &next))
            place.next_instruction = next.mnemonic;
    } else if (current.fields[first] == PC_FIELD_OPCODE && current.changes_rights) {
        place.kind = PC_PLACE_WHOLE;
    } else {
        place.kind = PC_PLACE_OPERAND;
        place.field = current.fields[first + 1];
    }
    return place;
}

static bool is_safe(const struct pc_area_search *search, const struct pc_area *area,
                    uint64_t address)
{
    unsigned char bytes[2 * REACH];
    size_t before = MIN(REACH, address - area->address);
    uint64_t start = address - before;
    size_t size = read_space(search->space, start, bytes, sizeof bytes);

    if (area->cleared_from != 0)
        size = area->cleared_from > start ? MIN(size, area->cleared_from - start) : 0;
    /* Unlinked code is judged as if it were in the middle of a page. */
    return pc_find_is_safe(bytes, size, before,
                           search->is_unlinked ? PC_SAFE_PAGE_SIZE / 2 : start);
}

static void report_occurrence(const struct pc_area_search *search, const struct pc_area *area,
                              struct cursor *cursor, uint64_t within, enum pc_stray_kind kind)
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
            place_of(search->space, cursor, finding.address - finding.location.function_offset,
                     finding.address);
    pc_report_finding(search->report, search->origin, &finding);
}

void pc_search_area(const struct pc_area_search *search, const struct pc_area *area)
{
    /* With the bytes that would end an occurrence which begins in the chunk. */
    static unsigned char chunk[CHUNK_SIZE + PC_STRAY_SIZE - 1];
    struct cursor cursor = {0};
    enum pc_stray_kind kind;

    for (uint64_t done = 0; done < area->size; done += CHUNK_SIZE) {
        size_t wanted = MIN(CHUNK_SIZE, area->size - done);
        size_t size =
            read_space(search->space, area->address + done, chunk, wanted + PC_STRAY_SIZE - 1);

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
