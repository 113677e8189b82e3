/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* A lane that has trapped, with `int $0x80` or by a fault, while the module serves it. */
#pragma once

#include "process.h"

#include <linux/hrtimer.h>

#define PC_MAX_WAIT_NS (3600 * NSEC_PER_SEC)

/* The process's lock is held, except while the thread sleeps. */
struct pc_trap {
    struct pc_ring_process *process;
    struct pc_vault *vault;
    struct pc_vault_lane *lane;
    u64 longest_wait_ns;
    u32 arguments[4];
};

/* The vault's end cuts the sleep short. The caller has set the task's state. */
static inline void pc_trap_sleep(struct pc_trap *trap, u64 ns)
{
    ktime_t duration = min3(ns, trap->longest_wait_ns, (u64)PC_MAX_WAIT_NS);
    DECLARE_WAITQUEUE(sleeper, current);

    add_wait_queue(&trap->vault->sleepers, &sleeper);
    mutex_unlock(&trap->process->lock);
    schedule_hrtimeout_range(&duration, current->timer_slack_ns, HRTIMER_MODE_REL);
    remove_wait_queue(&trap->vault->sleepers, &sleeper);
    mutex_lock(&trap->process->lock);
}

/* services.c */
int pc_serve(struct pc_ring_process *process, struct pc_vault *vault, unsigned long lane,
             u64 wait_ns);

/* files.c */
long pc_files_count(struct pc_trap *trap);
long pc_files_read(struct pc_trap *trap);
long pc_files_write(struct pc_trap *trap);
long pc_files_close(struct pc_trap *trap);
