/* Puts a call's failure into words. */
#pragma once

#include "host/lanes.h"

/* The errno and the words for a reply that is not PC_DONE. */
int pc_fail_with_status(uint32_t status, int64_t detail);

/* After a call on the lane has failed with `err`: adds what the vault says of it, and wipes that.
 */
void pc_failure_take(struct pc_lane *lane, int err);

/* The same for a vault that has died or timed out as it started. It takes the control frame. */
void pc_failure_take_at_start(struct pc_frame *frame, int err) PC_EXPORT(failure_take_at_start);
