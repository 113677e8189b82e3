/*
 * The state of each page of the running copy. Only the places where it changes are listed, so
 * nothing here takes longer for a larger heap.
 */
#include "backends/pkey/guard/guard.h"

#define MAX_BOUNDARIES 0x10000 /* about as many as Linux allows a process mappings */

/* The pages from this one up to the next boundary have this state. */
struct boundary {
    uint32_t page : 28;
    uint32_t state : 4;
};

_Static_assert(PC_MAX_VAULT_SIZE / PC_PAGE_SIZE < 1 << 28, "a boundary can follow the last page");

/* In rising order, each with another state than the one before. Outside them, the state is 0. */
static struct boundary boundaries[MAX_BOUNDARIES];
static size_t count;

static size_t count_below(size_t page)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        if (boundaries[middle].page < page)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int state_before(size_t index)
{
    return index == 0 ? 0 : boundaries[index - 1].state;
}

static void move_tail(size_t to, size_t from)
{
    size_t length = count - from;

    if (to < from)
        for (size_t i = 0; i < length; i++)
            boundaries[to + i] = boundaries[from + i];
    if (to > from)
        for (size_t i = length; i-- > 0;)
            boundaries[to + i] = boundaries[from + i];
    count = to + length;
}

bool pc_pages_have_room(void)
{
    return count + 2 <= MAX_BOUNDARIES;
}

bool pc_pages_set(size_t offset, size_t size, int state)
{
    size_t first = offset / PC_PAGE_SIZE, end = (offset + size) / PC_PAGE_SIZE;
    size_t from = count_below(first), to = count_below(end + 1);
    int before = state_before(from), after = state_before(to);
    size_t added = (size_t)(before != state) + (after != state);

    if (size == 0)
        return true;
    if (count - (to - from) + added > MAX_BOUNDARIES)
        return false;
    move_tail(from + added, to);
    if (before != state)
        boundaries[from++] = (struct boundary){first, state};
    if (after != state)
        boundaries[from] = (struct boundary){end, after};
    return true;
}

void pc_pages_end_omission(void)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        int state = boundaries[i].state;
        if ((state & ~PC_READ_WRITE) == PC_PAGE_OMITTED)
            state = PC_PAGE_USED | (state & PC_READ_WRITE);
        if (state != state_before(kept))
            boundaries[kept++] = (struct boundary){boundaries[i].page, state};
    }
    count = kept;
}

bool pc_pages_next_run(struct pc_page_run *run, size_t limit)
{
    size_t start = run->offset + run->size;
    size_t next = count_below(start / PC_PAGE_SIZE + 1);

    if (next == count)
        return false;
    if (state_before(next) == 0)
        start = (size_t)boundaries[next++].page * PC_PAGE_SIZE;
    if (start >= limit)
        return false;

    size_t end = (size_t)boundaries[next].page * PC_PAGE_SIZE;
    *run = (struct pc_page_run){start, MIN(end, limit) - start, state_before(next)};
    return true;
}

size_t pc_pages_find_free(size_t size, size_t floor)
{
    size_t end = pc_config.vault_size;

    for (size_t i = count; i-- > 0 && end >= floor + size;) {
        size_t start = (size_t)boundaries[i].page * PC_PAGE_SIZE;
        if (boundaries[i].state == 0 && end - start >= size)
            return end - size;
        end = start;
    }
    return 0;
}
