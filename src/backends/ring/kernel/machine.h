/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the module sets up once, for every process. */
#pragma once

#include "layout.h"

struct pc_machine {
    enum pc_ring_obstacle obstacle; /* unless this is PC_RING_READY, nothing else is set */
    void *gate_pages[PC_AT_OPEN_LANES >> 12];
    u64 entry_area; /* a top-level entry: the kernel's entry area, but with the module's IDT */
};

extern struct pc_machine pc_machine;

unsigned int pc_machine_gaps(void);
int pc_machine_start(void);
void pc_machine_stop(void);
