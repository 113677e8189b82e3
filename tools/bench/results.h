/* What one run was asked to measure, and what it found. */
#pragma once

#include "common/memory.h"
#include "samples.h"
#include "subject.h"

#include <sys/utsname.h>

#define PC_MAX_ROWS    192
#define PC_MAX_TARGETS 64
#define PC_EVERY_SIZE  SIZE_MAX

enum pc_part {
    PC_ONE_CORE,
    PC_TWO_CORES,
    PC_BUSY,
    PC_PAPER, /* the comparisons in the LOTRx86 paper */
    PC_REGIONS,
    PC_SWITCHES,
    PC_GATE,
    PC_FORK,
    PC_OPEN,
    PC_IDLE,
    PC_PART_COUNT,
};

enum pc_pace {
    PC_DENSE,  /* calls back to back */
    PC_SPARSE, /* calls with a sleep before each */
    PC_PACE_COUNT,
};

static const char *const pc_part_names[] = {"one-core", "two-cores", "busy", "paper", "regions",
                                            "switches", "gate",      "fork", "open",  "idle"};
static const char *const pc_pace_names[] = {"dense", "sparse"};
static const size_t pc_sizes[] = {0, 64, 4096, 65536, PC_MAX_PAYLOAD};

struct pc_plan {
    unsigned rounds;
    unsigned parts; /* a bit for each */
    unsigned paces; /* a bit for each */
    size_t size;    /* of the one payload to measure, or PC_EVERY_SIZE */
};

struct pc_row {
    enum pc_part part;
    enum pc_pace pace;
    const char *subject;
    size_t size;
    unsigned batch; /* operations in each sample behind the median and quartiles */
    struct pc_summary ns;
};

static inline bool pc_has_pace(const struct pc_row *row)
{
    return row->part != PC_OPEN && row->part != PC_FORK;
}

struct pc_idle {
    bool measured;
    int64_t anonymous_kib;
    int64_t shared_kib;
    int64_t cpu_ns;
    int64_t watched_ns;
    bool memory_met, cpu_met;
};

struct pc_target {
    const struct pc_row *row;
    const struct pc_row *baseline;
    double ratio; /* of their medians */
    double limit;
    bool met;
};

struct pc_results {
    char backend[32];
    const char *cpu;
    struct utsname system;
    bool has_two_cores;
    double load; /* the machine's one-minute average before the run */
    struct pc_row rows[PC_MAX_ROWS];
    size_t row_count;
    struct pc_idle idle;
    struct pc_target targets[PC_MAX_TARGETS];
    size_t target_count;
};

/* rounds.c: any part up to PC_PAPER. */
#define PC_SPARSE_GAP_US 300
#define PC_BATCH         16
void pc_measure_calls(const struct pc_plan *plan, enum pc_part part, struct pc_results *results);

/* Any subjects, up to a NULL, with no payload. */
void pc_measure_subjects(const struct pc_plan *plan, enum pc_part part,
                         const struct pc_subject *const *subjects, struct pc_results *results);

/* A back end that cannot run here is left out of these parts, with a warning. */
typedef void pc_measurement(const struct pc_plan *plan, struct pc_results *results);
pc_measurement pc_measure_regions, pc_measure_switches, pc_measure_gate; /* switches.c */
pc_measurement pc_measure_forks;                                         /* fork.c */

/*
 * The guard of pkey and the virtual machine of smap stay for the life of their process. So the
 * gate, the forks and each back end's switches are measured in a child, which shares `results`.
 */
void pc_measure_in_child(pc_measurement *measure, const char *what, const struct pc_plan *plan,
                         struct pc_results *results);

/* lifetime.c */
#define PC_IDLE_LIMIT_KIB 1024
void pc_measure_open(const struct pc_plan *plan, struct pc_results *results);
void pc_measure_idle(struct pc_results *results);

/* targets.c */
void pc_compare_with_targets(struct pc_results *results);

/* report_text.c and report_json.c */
void pc_report_text(const struct pc_plan *plan, const struct pc_results *results);
void pc_report_json(const struct pc_plan *plan, const struct pc_results *results);
