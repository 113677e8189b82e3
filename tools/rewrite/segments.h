/* Rewrites every executable segment of a file. */
#pragma once

#include "rewrite/elf_copy.h"

/* `copy` starts as a copy of `object`. It is fit to be written if the report has none left. */
void pc_rewrite_segments(const struct pc_object *object, struct pc_elf_copy *copy,
                         struct pc_rewrite_report *report);
