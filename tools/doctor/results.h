/* What `privcall doctor` learns about the machine. */
#pragma once

#include "base/settings.h"

#include <sys/resource.h>

#define PC_FLAVOUR_COUNT        2
#define PC_REGION_BACKEND_COUNT 3

struct pc_doctor_result {
    const char *name;
    bool works;
    char problem[1024]; /* the cause and what to do */
    char gap[1024];     /* if it works: the gap that the user must accept, or "" */
};

struct pc_doctor_results {
    struct pc_doctor_result backends[PC_MAX_CHOICES]; /* the default first */
    size_t backend_count;
    struct pc_doctor_result region_backends[PC_REGION_BACKEND_COUNT];
    struct pc_doctor_result flavours[PC_FLAVOUR_COUNT];
    uint64_t swap_bytes;
    rlim_t lock_limit_bytes;
};

/* Opens and calls a vault on each back end, and uses a region on each of theirs. */
void pc_try_backends(struct pc_doctor_results *results);

/* Runs `privcall build` on a small source. */
void pc_try_flavours(struct pc_doctor_results *results);

void pc_print_doctor_results(const struct pc_doctor_results *results);
void pc_print_doctor_results_json(const struct pc_doctor_results *results);
