/* The build's temporary files and child processes, none of which outlives it. */
#pragma once

#include "common/list.h"

/* Makes the scratch folder. From here on, a signal to stop takes effect only inside pc_run(). */
void pc_scratch_open(void);

/* An absolute path in the scratch folder. */
const char *pc_scratch_path(const char *name);

/* Removes a file outside the scratch folder at exit, if it is still there. */
void pc_remove_at_exit(const char *path);

/* Runs a program with no shell, and returns whether it succeeded. `log` gets what it printed. */
bool pc_run(const struct pc_list *command, const char **log);
