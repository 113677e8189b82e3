/* Chooses the helper thread that serves each call, and the CPUs that it runs on. */
#pragma once

#include "backends/process/host/helper.h"

/* The back end's activate() and choose_lane(). */
int pc_placement_activate(struct pc_instance *helper, struct pc_lanes *lanes,
                          _Atomic uint32_t *usable);
struct pc_lane *pc_placement_choose(struct pc_instance *helper, struct pc_lane *held);
