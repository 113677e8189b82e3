/* The dispatcher: the one place where requests enter a vault, on every back end. */
#pragma once

#include "abi/frame.h"
#include "vault/call.h"

/*
 * Runs one step of abi/frame.h. The program may write `frame` and `window` at any moment.
 * `call` is the lane's private state, zeroed at first; one thread at a time may use it.
 */
void pc_dispatch(struct pc_call *call, volatile struct pc_frame *frame, void *window);

/*
 * Supplied by the back end: the `count` descriptors that came with this call, for read, write,
 * poll and close. Returns 0, or -1 if they did not all come.
 */
int pc_backend_take_files(struct pc_call *call, int *fds, size_t count);
