/* Writes unwind entries for trampolines. */
#pragma once

#include "codescan/report.h"

#define PC_RED_ZONE_SIZE 128

/*
 * Writes .eh_frame entries for the report's trampolines, and returns their size. With `bytes` NULL,
 * it only returns the size. They will be read at `address`, which is within 2 GiB of the
 * trampolines and not executable. Only a signal inside a trampoline needs them.
 */
size_t pc_rewrite_eh_frame(const struct pc_rewrite_report *report, unsigned char *bytes,
                           uint64_t address);

/* Each of a report's rows has an entry of its own. This is its offset among them. */
size_t pc_unwind_entry_offset(size_t row);
