/* The files that a build read, in Make's syntax: as the compiler lists them, and as we do. */
#pragma once

#include "common/files.h"
#include "common/list.h"

/* Adds `path` unless it is missing, temporary or there already. */
void pc_add_input(struct pc_list *inputs, const char *path);

/* Each adds what a step listed in `depfile`, if it wrote one. */
void pc_add_compiler_inputs(struct pc_list *inputs, const char *depfile);
void pc_add_linker_inputs(struct pc_list *inputs, const char *depfile);

/* Stops the build if Make has no way to write one of the names. */
struct pc_contents pc_depfile_text(const char *target, const struct pc_list *inputs);
