/* What pkg-config knows of a vault's libraries. A static library does not name what it needs. */
#pragma once

#include "build/options.h"

/* Adds the flags of each --pkg-config package, and exits if one is missing. */
struct pc_build_options pc_with_packages(const struct pc_build_options *given);

/* The same for the i386 flavour, into `result`. Returns why it cannot be built, or NULL. */
const char *pc_with_i386_packages(const struct pc_build_options *given,
                                  struct pc_build_options *result);

/* The -l flags that the libraries in `link_flags` need after them. Empty without pkg-config. */
struct pc_list pc_static_dependencies(const struct pc_list *link_flags);
