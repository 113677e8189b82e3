/* What `privcall build` needs to know of the compiler's and the linker's output. */
#pragma once

#include "common/files.h"

#include <stdbool.h>

/* The routine records of an object; see detail/define.h. Empty if it has none. */
struct pc_contents pc_routine_records(struct pc_contents object);

/* Whether an object, or any member of an archive, defines a routine. */
bool pc_defines_routines(const char *path);

/* Whether a shared library's relocations show the initial-exec or local-exec model of TLS. */
bool pc_needs_static_tls(struct pc_contents library);

/* Clears the flag for which dlopen() refuses a PIE. */
void pc_make_pie_loadable(struct pc_contents program);

/* Why a linked program cannot run as a vault on `machine`, or NULL if it can. */
const char *pc_why_not_a_vault(struct pc_contents program, unsigned machine);
