/* Executable memory by address: a process's own, or what a file would be mapped as. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pc_area {
    uint64_t address;
    uint64_t size;
    uint64_t file_offset;
    uint64_t cleared_from; /* a loader may put zeros in place of the bytes from here on; or 0 */
};

struct pc_space {
    const struct pc_area *areas; /* in order, and apart */
    size_t count;
    const unsigned char *file; /* if NULL, the bytes come from `memory` */
    int memory;                /* /proc/PID/mem */
};

/* Goes on from an area into one that adjoins it. Returns how many bytes there were. */
size_t pc_space_read(const struct pc_space *space, uint64_t address, unsigned char *buffer,
                     size_t size);
