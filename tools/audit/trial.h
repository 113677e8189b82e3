/* Runs one check on one subject, in a new process with a new secret. */
#ifndef PC_AUDIT_TRIAL_H
#define PC_AUDIT_TRIAL_H

#include "audit/check.h"
#include "base/error.h"

enum pc_verdict {
    PC_BROKEN, /* the check did not run to its end, which is never a pass */
    PC_STOPPED,
    PC_REACHED,
    PC_DOES_NOT_APPLY,
    PC_CANNOT_OPEN,
};

#define PC_TRIAL_TIMEOUT_S 120

struct pc_outcome {
    enum pc_verdict verdict;
    bool is_final;
    bool is_documented_gap;
    char note[PC_ERROR_SIZE + 64];
};

/* `backend` is NULL for the control. */
struct pc_outcome pc_run_trial(const struct pc_check *check, const char *backend);

#endif
