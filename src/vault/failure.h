/* Tells the program why a routine failed: struct pc_frame_failure in abi/frame.h. */
#pragma once

#include "abi/frame.h"

/*
 * Names the lane whose routines this thread runs, and forgets what it noted for an earlier one.
 * With no frame it reports nothing. With no window, as while the vault starts, it has no text.
 */
void pc_failure_use_lane(volatile struct pc_frame *frame, void *window);

/* `name` leaves the vault, so it must be a constant. A signal handler may call this. */
void pc_failure_note_refusal(const char *name);
