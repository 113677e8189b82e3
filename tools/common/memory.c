/* Allocates, or ends the command. */
#include "common/memory.h"

#include "common/commands.h"

#include <err.h>
#include <stdlib.h>

void *pc_resize(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory)
        errx(PC_EXIT_FAILED, "out of memory");
    return memory;
}
