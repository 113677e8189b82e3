/* Each check is one way in which a bug could reach a closed region. */
#pragma once

#include <privcall/region.h>

#include <stdbool.h>

#define PC_REGION_MARK 0x5a

/* A page whose first byte is the mark. The control is ordinary memory, and has no region. */
struct pc_region_victim {
    struct privcall_region *region;
    char *data;
};

/* Runs in a process of its own, which a fault on `data` ends. True if it read or changed that. */
typedef bool pc_region_attempt(const struct pc_region_victim *victim);

struct pc_region_check {
    const char *name;
    pc_region_attempt *attempt;
    const char *gap_of; /* the back ends that are documented to leave this way open */
};

#define PC_REGION_CHECK_COUNT 12
extern const struct pc_region_check pc_region_checks[PC_REGION_CHECK_COUNT];
