/* How `privcall build` calls the C compiler. */
#pragma once

#include "common/list.h"

/* $CC and the space-separated `flags`. */
struct pc_list pc_compiler_command(const char *flags);

/* Adds flags that keep the time and the place of `source` out of its object. */
void pc_add_reproducible_flags(struct pc_list *command, const char *source);

/* Adds our headers and `-c source -o object`, and runs the command. */
bool pc_compile(struct pc_list *command, const char *source, const char *object, const char **log);

/*
 * Drops glibc's warnings about dlopen and name look-ups, which a vault cannot use anyway, and,
 * if the link worked, notes about another flavour's libraries.
 */
const char *pc_without_link_noise(const char *log, bool linked);

/*
 * The -l flags that the libraries in `link_flags` need after them. A static library does not name
 * those, so pkg-config is asked. Empty without pkg-config.
 */
struct pc_list pc_static_dependencies(const struct pc_list *link_flags);
