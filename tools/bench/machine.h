/* The two cores that the benchmark runs on, and the processes that it starts on them. */
#pragma once

#include "common/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum pc_cores {
    PC_FIRST_CORE = 1,
    PC_SECOND_CORE = 2,
    PC_BOTH_CORES = 3,
};

/* Picks from the allowed CPUs, on different physical cores if it can. False if there is one. */
bool pc_choose_cores(void);
enum pc_cores pc_current_core(void);

/* `process` is 0 for this one. */
void pc_set_cores(pid_t process, enum pc_cores cores);

/*
 * Starts the other process of a baseline, which runs `serve` until pc_end_partners(). If it ends
 * sooner, so does the benchmark.
 */
pid_t pc_start_partner(void (*serve)(void));
void pc_end_partners(void);

void pc_sleep_ns(uint64_t nanoseconds);

/* The rest of the file's first line that starts with `label`, or "". Valid until the next call. */
const char *pc_read_field(const char *path, const char *label);
