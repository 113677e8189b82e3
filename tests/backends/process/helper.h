/* Finding and watching the processes behind a vault. */
#pragma once

#include "abi/process.h"
#include "support/fixture.h"
#include "support/proc.h"

#include <sys/resource.h>

#define USER_ID 54321

/* The process that runs the open vault. */
pid_t helper_pid(void);

/* The pages that this process shares with the first vault that it asks about. */
struct pc_channel *own_channel(void);

/* Puts a request in a slot without the library's help, and waits for the reply. */
const struct pc_frame *forge(unsigned lane, struct pc_frame request);
#define FORGE(lane, number, ...)                                                                   \
    forge(lane, (struct pc_frame){.request = (number), .arguments = {__VA_ARGS__}})

/* A process's threads, ending with 0. Valid until the next call. */
const pid_t *threads_of(pid_t pid);

/* After mark_offspring(): the live processes that came from this one, whoever has adopted them. */
void mark_offspring(void);
const pid_t *offspring(void);
size_t count_offspring(void);

/* Waits until each thread has stopped, since one that still runs may answer a call. */
void stop_process(pid_t pid);

bool has_ended(pid_t pid);
void set_limit(int resource, rlim_t limit);

/* So that the helper has one lane, and one stack. */
void stay_on_one_core(void);

/* From root to a user like any other. */
void become_user(void);

/* Goes through a vault's whole life, watching for SIGCHLD and for children that are not ours. */
void assert_children_undisturbed(void);
