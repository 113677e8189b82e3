/* Finds out which of the back end's system calls the program's own seccomp filters forbid. */
#pragma once

#include "abi/process.h"

#include <stdbool.h>

struct pc_forbidden_calls {
    struct pc_call_set all;
    struct pc_call_set fatal; /* those for which a filter kills, and does not just give an errno */
};

/*
 * Fails, and names the calls, if the back end cannot do without those that are forbidden. The calls
 * that drop privileges are tried only if `is_privileged`.
 */
int pc_run_filter_trial(bool is_privileged, struct pc_forbidden_calls *forbidden);

/* Fails if any of `numbers`, which ends with -1, is forbidden. `advice` ends the message. */
int pc_require_calls(const struct pc_forbidden_calls *forbidden, const int *numbers,
                     const char *advice);

/* Fails with -ENOTSUP, and says that a filter forbids the calls in `names`. */
int pc_fail_forbidden(const char *names, const char *advice);
