/* A shared library brings what it needs with it. For a static one, only pkg-config knows. */
#ifndef PC_BUILD_DEPENDENCIES_H
#define PC_BUILD_DEPENDENCIES_H

#include "common/list.h"

/* The -l flags that the libraries in `link_flags` need after them. Empty without pkg-config. */
struct pc_list pc_static_dependencies(const struct pc_list *link_flags);

#endif
