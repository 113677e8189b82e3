/* Whether anything in an object refers to a range of its addresses. In doubt, the answer is yes. */
#pragma once

#include "codescan/object.h"
#include "codescan/zydis.h"

/* Looks for a branch, or an operand that is relative to rip. */
bool pc_code_refers_to(const struct pc_object *object, uint64_t start, uint64_t end);
/* Looks for an aligned pointer, as symbols, relocations and tables have. */
bool pc_data_points_to(const struct pc_object *object, uint64_t start, uint64_t end);

/* The instruction that starts at `address`, if it ends by `end`. */
bool pc_decode_in_object(const struct pc_object *object, uint64_t address, uint64_t end,
                         struct pc_decoded *decoded);
/* The instruction that holds `address`, found by decoding from its function's start. */
bool pc_decode_up_to(const struct pc_object *object, uint64_t address, struct pc_decoded *decoded);
