/* Reads by address, from a file or from a process. */
#include "scan/space.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static const struct pc_area *area_at(const struct pc_space *space, uint64_t address)
{
    size_t low = 0;

    for (size_t high = space->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (space->areas[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address - space->areas[low - 1].address >= space->areas[low - 1].size)
        return NULL;
    return &space->areas[low - 1];
}

size_t pc_space_read(const struct pc_space *space, uint64_t address, unsigned char *buffer,
                     size_t size)
{
    const struct pc_area *area;
    size_t done = 0;

    while (done < size && (area = area_at(space, address + done)) != NULL) {
        uint64_t within = address + done - area->address;
        ssize_t count = (ssize_t)MIN(size - done, area->size - within);

        if (space->file != NULL)
            memcpy(buffer + done, space->file + area->file_offset + within, (size_t)count);
        else
            count = pread(space->memory, buffer + done, (size_t)count, (off_t)(address + done));
        if (count <= 0)
            break;
        done += (size_t)count;
    }
    return done;
}
