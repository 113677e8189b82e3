/* A static library does not name the libraries that it needs, so pkg-config is asked. */
#ifndef PC_BUILD_DEPENDENCIES_H
#define PC_BUILD_DEPENDENCIES_H

#include "common/list.h"

/* The -l flags that the libraries in `link_flags` need after them. Empty without pkg-config. */
struct pc_list pc_static_dependencies(const struct pc_list *link_flags);

#endif
