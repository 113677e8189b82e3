/* The folder PATH, which --bindings makes a package of each language. */
#pragma once

#include "build/flavour.h"
#include "build/output.h"

/* Lists the package's files among the outputs. Stops the build if there can be no such package. */
void pc_plan_package(const struct pc_build_options *options, struct pc_outputs *outputs);

/* Gives those files their contents. `object` is the path of the vault's object. */
void pc_fill_package(const struct pc_build_options *options, const struct pc_built_vault *vault,
                     const char *object, struct pc_outputs *outputs);
