/* Other bytes that do what an instruction does, to the registers, the flags and memory. */
#pragma once

#include "codescan/patch/trampoline.h"

/* Returns false for an instruction that depends on its own address, as a call does. */
bool pc_can_move(const struct pc_decoded *decoded);

/* Gives another encoding of the same length, if there is one. */
bool pc_encode_otherwise(const struct pc_decoded *decoded, unsigned char *bytes);
/* Adds the first equivalent that leaves the trampoline clean, or marks it as failed. */
void pc_emit_equivalent(struct pc_trampoline *trampoline, const struct pc_decoded *decoded);
/* Goes on to the target of a call or a branch, once that has been sent to the trampoline. */
void pc_emit_jump_to_target(struct pc_trampoline *trampoline, const struct pc_decoded *decoded);
