/* Reads a new helper's report of how its start went. */
#pragma once

#include "backends/process/host/connection.h"

/* Waits until the helper is ready, and notes its process id. Closes the descriptors. */
int pc_await_report(struct pc_instance *helper, struct pc_helper_fds *helper_fds,
                    struct pc_deadline deadline);

/* Gives -`error`, with the words for a process or thread that the kernel refused. */
int pc_fail_to_fork(int error);
