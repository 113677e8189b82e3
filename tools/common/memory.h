/*
 * Memory for a command. A run is short, so what it allocates may live until it exits, and running
 * out ends it with a message.
 */
#pragma once

#include "base/macros.h"

#include <stddef.h>
#include <sys/mman.h>

/* The exit code for that. It is PC_EXIT_FAILED, unless a command gives that another meaning. */
extern int pc_out_of_memory_exit_code;

/* As reallocarray(). `count` may be 0. */
__attribute__((returns_nonnull)) void *pc_resize(void *items, size_t count, size_t item_size);

/* Zeroed pages, which are there at once. `sharing` is MAP_PRIVATE or MAP_SHARED. */
void *pc_map(size_t size, int sharing);
