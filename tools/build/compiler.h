/* How `privcall build` calls the C and C++ compilers. */
#pragma once

#include "common/list.h"

/* What `variable` names: a path, which may have spaces, or words such as "ccache gcc". */
struct pc_list pc_command_from(const char *variable, const char *usual);

/* $CC and the space-separated `flags`. */
struct pc_list pc_compiler_command(const char *flags);

/* The same with $CXX. */
struct pc_list pc_cxx_command(const char *flags);

bool pc_is_cxx_source(const char *path);

/* Adds the user's `flags`, but for those that only the other of C and C++ takes. */
void pc_add_flags_for(struct pc_list *command, const struct pc_list *flags, const char *source);

/* Space-separated flags with which no stack frame can step over the 64 KiB guard below a stack. */
const char *pc_stack_guard_flags(bool is_cxx);

/* Adds flags that keep the time and the place of `source` out of its object. */
void pc_add_reproducible_flags(struct pc_list *command, const char *source);

/* Adds our headers and `-c source -o object`, and runs the command. */
bool pc_compile(struct pc_list *command, const char *source, const char *object, const char **log);

/*
 * Drops glibc's warnings about dlopen and name look-ups, which a vault cannot use anyway, and,
 * if the link worked, notes about another flavour's libraries and a sanitizer's functions.
 */
const char *pc_without_link_noise(const char *log, bool linked);
