/* The memory system calls. All memory is private, anonymous, resident and out of core dumps. */
#include "backends/ring/vault/runtime.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define HEAP_SPREAD (32U << 20)

extern char _end[] __attribute__((visibility("hidden")));

/* malloc's own lock guards these. */
static uint32_t heap_start, heap_end;

static void place_heap(void)
{
    uint32_t gap = 0;

    while (pc_service(PC_SERVICE_RANDOM, pc_address(&gap), sizeof gap, 0, 0) == -EINTR)
        ;
    heap_start = heap_end = pc_page_up(pc_address(_end) + PC_PAGE_SIZE + gap % HEAP_SPREAD);
}

int32_t pc_ring_brk(uint32_t end)
{
    if (heap_start == 0)
        place_heap();

    uint32_t has = pc_page_up(heap_end);
    uint32_t needs = pc_page_up(end);
    int32_t result = needs < heap_start || end < heap_start ? -EINVAL : 0;

    if (result == 0 && needs > has)
        result = pc_service(PC_SERVICE_MAP, has, needs - has, PROT_READ | PROT_WRITE, 0);
    else if (result == 0 && needs < has)
        result = pc_service(PC_SERVICE_UNMAP, needs, has - needs, 0, 0);
    if (!pc_is_error(result))
        heap_end = end;
    return (int32_t)heap_end;
}

int32_t pc_ring_mmap(uint32_t address, uint32_t size, uint32_t protection, uint32_t flags)
{
    if (!(flags & MAP_ANONYMOUS) || (protection & PROT_EXEC))
        return -EACCES;
    if (size == 0 || ((flags & MAP_FIXED) && address == 0))
        return -EINVAL;
    if (flags & MAP_FIXED)
        pc_service(PC_SERVICE_UNMAP, address, size, 0, 0);
    else if (!(flags & MAP_FIXED_NOREPLACE))
        address = 0;

    int32_t result = pc_service(PC_SERVICE_MAP, address, size, protection, 0);
    if (!pc_is_error(result) && (flags & MAP_SHARED))
        pc_service(PC_SERVICE_SHARE, (uint32_t)result, size, 0, 0);
    return result;
}

int32_t pc_ring_madvise(uint32_t address, uint32_t size, uint32_t advice)
{
    switch (advice) {
    case MADV_DONTNEED:
        memset(pc_pointer_to(address), 0, pc_page_up(size));
        return 0;
    case MADV_NORMAL:
    case MADV_WILLNEED:
    case MADV_FREE:
    case MADV_DONTDUMP:
        return 0;
    default:
        return -EINVAL; /* a library that asks for MADV_WIPEONFORK must learn that it has none */
    }
}
