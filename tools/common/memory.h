/*
 * Memory for a command. A run is short, so what it allocates may live until it exits, and running
 * out ends it with a message.
 */
#pragma once

#include "base/macros.h"

#include <stddef.h>

__attribute__((returns_nonnull)) void *pc_resize(void *memory, size_t size);
