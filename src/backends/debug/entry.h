/*
 * How the library enters an unprotected debug build. Its image has one flavour, a shared library
 * (or a PIE that loads as one) that holds the routines, src/vault and this back end. After the
 * image stands the distance from there to a pc_debug_entry, as 64 bits.
 *
 * The back end's table is private, so a debug build works only with a library that was built from
 * the same headers. The version that they compare ends in a hash of those.
 */
#pragma once

#include "host/backend.h"

#define PC_DEBUG_BACKEND "debug-unprotected"

/* pc_fail(), which the library does not export. */
__attribute__((format(printf, 2, 3))) typedef int pc_debug_fail(int code, const char *format, ...);

/* The first two parameters stay as they are in every version. */
typedef int pc_debug_entry(const char *library_version, pc_debug_fail *fail, const void *program,
                           size_t program_size, const struct pc_backend **backend);

/* The one export of the shared library. */
typedef const struct pc_backend *pc_debug_start(pc_debug_fail *fail);
