/* The descriptors that stand for /dev/urandom and /dev/random inside a vault. */
#pragma once

#include <stdbool.h>

/* The highest that select() takes. Each back end keeps real descriptors from having them. */
#define PC_RANDOM_STREAM_FD 1022 /* what fileno() gives */
#define PC_RANDOM_FD        1023

static inline bool pc_is_random_fd(int fd)
{
    return fd == PC_RANDOM_FD || fd == PC_RANDOM_STREAM_FD;
}
