/* Allocates, or ends the command. */
#include "common/memory.h"

#include "common/commands.h"

#include <err.h>
#include <stdlib.h>

int pc_out_of_memory_exit_code = PC_EXIT_FAILED;

void *pc_resize(void *items, size_t count, size_t item_size)
{
    items = reallocarray(items, count > 0 ? count : 1, item_size);
    if (!items)
        errx(pc_out_of_memory_exit_code, "out of memory");
    return items;
}

void *pc_map(size_t size, int sharing)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    if (memory == MAP_FAILED)
        err(pc_out_of_memory_exit_code, "cannot map %zu bytes", size);
    return memory;
}
