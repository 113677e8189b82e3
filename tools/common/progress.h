/* One line on standard error that says how far a long command is. Only a terminal gets it. */
#ifndef PC_COMMON_PROGRESS_H
#define PC_COMMON_PROGRESS_H

#include <stddef.h>

/* `step` counts from 1. */
void pc_progress(size_t step, size_t step_count, const char *what);
void pc_progress_erase(void);

#endif
