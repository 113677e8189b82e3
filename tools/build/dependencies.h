/* A static library does not name the libraries that it needs, so pkg-config is asked. */
#pragma once

#include "common/list.h"

/* The -l flags that the libraries in `link_flags` need after them. Empty without pkg-config. */
struct pc_list pc_static_dependencies(const struct pc_list *link_flags);
