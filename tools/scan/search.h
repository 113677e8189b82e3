/* Reports every occurrence that begins in one area. */
#pragma once

#include "scan/report.h"

struct pc_area {
    uint64_t address;
    uint64_t size;
    uint64_t file_offset;
    uint64_t cleared_from; /* a loader may put zeros in place of the bytes from here on; or 0 */
};

/* Executable memory by address: a process's own, or what a file would be mapped as. */
struct pc_space {
    const struct pc_area *areas; /* in order, and apart */
    size_t count;
    const unsigned char *file; /* if NULL, the bytes come from `memory` */
    int memory;                /* /proc/PID/mem */
};

struct pc_area_search {
    struct pc_scan_report *report;
    const struct pc_origin *origin;
    const struct pc_space *space;
    struct pc_symbol_tables *tables;
    bool is_unlinked; /* it is in an object file, so where pages begin is not yet known */
    bool is_guard;    /* it is the guard of the pkey back end, whose occurrences are its gates */
};

void pc_search_area(const struct pc_area_search *search, const struct pc_area *area);
