/* Starts a helper that is no child of the program's, as far as wait() and SIGCHLD can tell. */
#pragma once

#include "backends/process/host/connection.h"

/* A failure after the first clone comes through the report pipe, like the helper's own. */
int pc_spawn_helper(const struct pc_launch *launch, const struct pc_helper_fds *helper_fds,
                    pid_t *keeper);

/* Reaps `keeper`, if not 0, and earlier ones, now or once their last helper has ended. */
void pc_reap_keepers(pid_t keeper);
