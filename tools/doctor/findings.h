/* What `privcall doctor` learns about the machine. */
#ifndef PC_DOCTOR_FINDINGS_H
#define PC_DOCTOR_FINDINGS_H

#include "base/settings.h"

#include <sys/resource.h>

#define PC_FLAVOUR_COUNT        2
#define PC_REGION_BACKEND_COUNT 3

struct pc_finding {
    const char *name;
    bool works;
    char problem[1024]; /* the cause and what to do */
    char gap[1024];     /* what one that works leaves open, and so needs consent for; or "" */
};

struct pc_findings {
    struct pc_finding backends[PC_MAX_CHOICES]; /* the default first */
    size_t backend_count;
    struct pc_finding region_backends[PC_REGION_BACKEND_COUNT]; /* likewise */
    struct pc_finding flavours[PC_FLAVOUR_COUNT];
    uint64_t swap_bytes;
    rlim_t lock_limit_bytes;
};

/* Opens and calls a vault on each back end, and uses a region on each of theirs. */
void pc_try_backends(struct pc_findings *findings);

/* Runs `privcall build` on a small source. */
void pc_try_flavours(struct pc_findings *findings);

void pc_print_findings(const struct pc_findings *findings);
void pc_print_findings_json(const struct pc_findings *findings);

#endif
