/* The threads that run calls, one a lane. All but the last function are the control thread's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives 0, also for a lane that runs already, or an errno. */
int pc_workers_start(uint64_t lane);

/* Keeps every worker out of the vault's state, unless one stays in a call for that long. */
bool pc_workers_hold(uint32_t timeout_ms);
void pc_workers_release(void);

/* While they are held: ends the threads, and wipes their stacks. */
void pc_workers_stop(void);

/* In a copy, which has the source's records but none of its threads. */
void pc_workers_forget(void);

struct pc_call;
/* As pc_backend_take_files(). */
int pc_workers_take_files(struct pc_call *call, int *fds, size_t count);
