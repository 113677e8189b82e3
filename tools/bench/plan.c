/* The parts, paces and sizes that a run can be asked to measure. */
#include "results.h"
#include "vaults/work.h"

const char *const pc_part_names[] = {"one-core", "two-cores", "busy", "paper", "regions",
                                     "switches", "gate",      "fork", "open",  "idle"};
const char *const pc_pace_names[] = {"dense", "sparse"};
const size_t pc_sizes[] = {0, 64, 4096, 65536, PC_MAX_PAYLOAD};
