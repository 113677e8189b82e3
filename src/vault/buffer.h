/* A growing run of bytes in the vault that is wiped whenever it moves or is let go. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct pc_buffer {
    char *data;
    size_t len;
    size_t capacity;
};

/* A back end clears this where a seccomp filter would kill the vault for mlock2. */
extern bool pc_buffer_may_lock;

/* Makes room for `count` more bytes and a NUL. `count` is at most PC_MAX_CALL_BYTES. */
__attribute__((warn_unused_result)) bool pc_buffer_reserve(struct pc_buffer *buffer, size_t count);

void pc_buffer_release(struct pc_buffer *buffer);
