/* All that the library knows of debug builds. The code that runs one comes with its object. */
#pragma once

#include "host/lifetime.h"

bool pc_is_debug_build(const struct privcall_image *image);

/* Opens a debug build on the back end that it brings along, whichever the settings name. */
int pc_debug_open(struct pc_opening *opening);
