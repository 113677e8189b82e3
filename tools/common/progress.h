/* One line on standard error that says how far a long command is. Only a terminal gets it. */
#pragma once

#include <stddef.h>

/* `step` counts from 1. */
void pc_progress(size_t step, size_t step_count, const char *what);
void pc_progress_erase(void);
