/* Reports every occurrence that begins in one area. */
#pragma once

#include "scan/report.h"

struct pc_area_search {
    struct pc_scan_report *report;
    const struct pc_origin *origin;
    const struct pc_space *space;
    struct pc_symbol_tables *tables;
    bool is_unlinked; /* it is in an object file, so where pages begin is not yet known */
    bool is_guard;    /* it is the guard of the pkey back end, whose occurrences are its gates */
};

void pc_search_area(const struct pc_area_search *search, const struct pc_area *area);
