/* Changes to the machine's files, which are all taken back if the command ends before a commit. */
#pragma once

#include "common/files.h"

#include <sys/types.h>

/* Needs root, and waits for any other `enable` or `disable`. It blocks signals for good. */
void pc_changes_begin(void);

/* Writes a file in one step, and makes the folders above it. A failure ends the command. */
void pc_changes_put(const char *path, struct pc_contents contents, mode_t mode);
void pc_changes_put_text(const char *path, const char *text);

void pc_changes_take_back(void);
void pc_changes_commit(void);
