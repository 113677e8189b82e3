/* The two audits. Each prints its report, and gives false if a check got through or broke. */
#pragma once

#include <stdbool.h>

bool pc_audit_vaults(bool json);
bool pc_audit_regions(bool json);
