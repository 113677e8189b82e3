/* Runs one trial: one check against one victim, in a new process that the check may wreck. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

#define PC_TRIAL_TIMEOUT_S 120

enum pc_verdict {
    PC_BROKEN, /* the check did not run to its end, which is never a pass */
    PC_STOPPED,
    PC_REACHED,
    PC_DOES_NOT_APPLY,
    PC_CANNOT_OPEN,
};

struct pc_trial_outcome {
    enum pc_verdict verdict;
    bool is_final;
    bool is_documented_gap;
    char note[PC_ERROR_SIZE + 64];
};

/*
 * `attempt` gives true if it reached the secret. With `needs_folder`, it starts in an empty folder.
 * The folder and any process that it leaves behind are removed afterwards.
 */
struct pc_trial_outcome pc_run_trial(bool (*attempt)(const void *context), const void *context,
                                     bool needs_folder);

/* The word for a verdict in the reports. */
const char *pc_verdict_name(enum pc_verdict verdict);

/* The rest is for the trial's process and its children. Only the first verdict counts. */

/* Ends this process with a verdict. `note` is a line for the report, or NULL. */
_Noreturn void pc_conclude(enum pc_verdict verdict, const char *note);

/* Concludes that this machine lacks `what`. `error` is an errno, or 0. */
_Noreturn void pc_does_not_apply(const char *what, int error);

/* Concludes that the check itself failed. */
_Noreturn void pc_give_up(const char *what, const char *cause);

/* Ends this process if a child has concluded the trial. */
void pc_end_if_concluded(void);

/* Sets the line for the report, to go with a verdict that has none. */
void pc_set_note(const char *note);
