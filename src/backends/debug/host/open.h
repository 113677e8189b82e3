/* All that the library knows of debug builds. The code that runs one comes with its object. */
#ifndef PC_BACKENDS_DEBUG_HOST_OPEN_H
#define PC_BACKENDS_DEBUG_HOST_OPEN_H

#include "host/lifetime.h"

bool pc_is_debug_build(const struct privcall_image *image);

/* Opens a debug build on the back end that it brings along, whichever the settings name. */
int pc_debug_open(struct pc_opening *opening);

#endif
