/* Hands a request to one of the helper's threads, and waits for the reply. */
#pragma once

#include "backends/process/host/helper.h"

/* The back end's exchange(). */
int pc_handoff(struct pc_instance *helper, struct pc_lane *lane, struct pc_deadline *deadline);

/* The back end's call_integers(): the short way to a thread that spins. */
pc_call_function pc_handoff_integers;

/* Sends descriptors for the next request in that slot. Results as exchange(). */
int pc_handoff_fds(struct pc_instance *helper, uint32_t slot, const int *fds, size_t count,
                   struct pc_deadline *deadline);

struct pc_control_request {
    enum pc_command command;
    uint64_t argument;
    const int *fds;
    size_t fd_count;
    int outcome; /* out: the helper's own 0 or negative errno */
};

/* Like exchange(), for the control slot. */
int pc_handoff_command(struct pc_instance *helper, struct pc_control_request *request,
                       struct pc_deadline deadline);
