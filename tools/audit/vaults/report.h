/* The audit's result, and its two printed forms. */
#pragma once

#include "audit/vaults/checks/checks.h"
#include "base/settings.h"

struct pc_column {
    const char *backend;
    struct pc_trial_outcome opening; /* PC_STOPPED if the back end runs here, and was audited */
    struct pc_trial_outcome outcomes[PC_CHECK_COUNT];
};

struct pc_audit {
    struct pc_trial_outcome controls[PC_CHECK_COUNT];
    struct pc_column columns[PC_MAX_CHOICES];
    size_t column_count;
};

void pc_print_audit(const struct pc_audit *audit);
void pc_print_audit_json(const struct pc_audit *audit);
