/*
 * Removes unsafe WRPKRU and XRSTOR byte sequences from machine code; see docs/pkey.md. It may
 * allocate, and loads Zydis only if there is something to rewrite. It never prints or aborts.
 */
#pragma once

#include "codescan/code.h"
#include "codescan/object.h"
#include "codescan/report.h"

/* The most spare room that pc_rewrite() can use; 0 if nothing in `code` is unsafe. */
size_t pc_rewrite_room(const struct pc_code *code);

/*
 * Rewrites `code`, whole pages of `object` at `load_bias`, and puts trampolines in `spare`, which
 * is within 2 GiB of the object and page-aligned. It starts at *spare_used and advances that.
 * `object` must still give the old bytes afterwards.
 *
 * Returns 0 if neither has an unsafe occurrence now. Otherwise there is a message for
 * privcall_error(), and -ENOTSUP means that some were left: `code` still works, and the report
 * says why.
 */
int pc_rewrite(const struct pc_object *object, uint64_t load_bias, struct pc_code *code,
               struct pc_code *spare, size_t *spare_used, struct pc_rewrite_report *report);
