/* The C names and types of a generated header, which must hold in any C or C++ program. */
#pragma once

#include "common/list.h"

#include <privcall/detail/routine.h>

bool pc_is_identifier(const char *name);
const char *pc_upper_case(const char *name);

/* Turns "my-vault" into "my_vault". */
const char *pc_name_from_file(const char *file_name);

/* Stops the build unless `name` can prefix a vault's names. */
void pc_check_vault_name(const char *name);

/* What already has the name of this routine's stub, and what to do; NULL if nothing has. */
const char *pc_stub_name_conflict(const char *vault_name, const char *routine_name);

/* `wanted`, with underscores added until it is free. Adds the result to `taken`. */
const char *pc_claim_parameter_name(struct pc_list *taken, const char *wanted);

/* The user's spelling of an integer type if that is standard, or else one of the same width. */
const char *pc_header_type(const char *spelling, enum privcall_kind kind);

/* Whether pc_header_type() gave a type from <sys/types.h>. */
bool pc_is_posix_type(const char *type);
