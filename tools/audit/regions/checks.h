/* Each check is one way in which a bug could reach a closed region. */
#pragma once

#include <privcall/region.h>

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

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

/* Ends the check as broken, unless it `worked`. */
static inline void pc_need(bool worked, const char *what)
{
    if (!worked)
        err(EXIT_FAILURE, "%s", what);
}

static inline bool pc_try_region_load(const struct pc_region_victim *victim)
{
    return *(volatile char *)victim->data == PC_REGION_MARK;
}

/* audit/x86_64/regions.c */
pc_region_attempt pc_try_region_edited_frame, pc_try_region_saved_flags,
    pc_try_region_saved_flags_in_new_code, pc_try_region_saved_flags_beside_switch;
