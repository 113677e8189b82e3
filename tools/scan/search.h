/* Reports every occurrence that begins in one area. */
#ifndef PC_SCAN_SEARCH_H
#define PC_SCAN_SEARCH_H

#include "scan/report.h"

struct pc_search {
    struct pc_report *report;
    const struct pc_origin *origin;
    const struct pc_space *space;
    struct pc_landmarks *landmarks;
    bool is_unlinked; /* so where pages begin is not yet known */
    bool is_guard;
};

void pc_search_area(const struct pc_search *search, const struct pc_area *area);

#endif
