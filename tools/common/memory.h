/*
 * Memory for a command. A run is short, so what it allocates may live until it exits, and running
 * out ends it with a message.
 */
#ifndef PC_COMMON_MEMORY_H
#define PC_COMMON_MEMORY_H

#include <stddef.h>

#define PC_COUNT(array) (sizeof(array) / sizeof(array)[0])

__attribute__((returns_nonnull)) void *pc_resize(void *memory, size_t size);

#endif
