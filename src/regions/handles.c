/* Keeps the table of handles read-only, except for one page while a handle is rewritten. */
#include "regions/handles.h"

#include "base/error.h"
#include "regions/signals.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

/* Static, so that there is no pointer to the table for a stray write to redirect. */
static _Alignas(PC_MAX_PAGE_SIZE) struct privcall_region table[PC_MAX_REGIONS];
_Static_assert(PC_MIN_PAGE_SIZE % sizeof *table == 0 && sizeof table % PC_MAX_PAGE_SIZE == 0,
               "each handle lies in one page, which holds nothing but handles");

static bool was_ever_used; /* spares other programs a walk through the table at each fork */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t signals_before;

bool pc_handles_contain(const struct privcall_region *handle)
{
    uintptr_t offset = (uintptr_t)handle - (uintptr_t)table;

    return offset < sizeof table && offset % sizeof *table == 0 && handle->backend != NULL;
}

void pc_handles_lock(void)
{
    sigset_t before;

    pc_hold_signals(&before);
    pthread_mutex_lock(&lock);
    signals_before = before;
}

void pc_handles_unlock(void)
{
    sigset_t before = signals_before;

    pthread_mutex_unlock(&lock);
    pc_release_signals(&before);
}

int pc_handles_rewrite(struct privcall_region *handle, const struct privcall_region *contents)
{
    void *page = pc_pointer_to(pc_page_down((uintptr_t)handle));

    if (mprotect(page, PC_PAGE_SIZE, PROT_READ | PROT_WRITE) != 0)
        return pc_fail_errno(errno, "cannot write to the table of regions");
    *handle = *contents;
    if (mprotect(table, sizeof table, PROT_READ) == 0)
        return 0;
    *handle = (struct privcall_region){0};
    return pc_fail_errno(errno, "cannot make the table of regions read-only");
}

int pc_handles_add(const struct privcall_region *contents, struct privcall_region **handle)
{
    for (size_t i = 0; i < PC_MAX_REGIONS; i++) {
        if (table[i].backend != NULL)
            continue;
        was_ever_used = true;
        int err = pc_handles_rewrite(&table[i], contents);
        if (err == 0)
            *handle = &table[i];
        return err;
    }
    return pc_fail(ENOSPC, "a process can have %d regions; keep more data in fewer",
                   PC_MAX_REGIONS);
}

struct privcall_region *pc_handles_next(struct privcall_region *handle)
{
    for (size_t i = handle == NULL ? 0 : (size_t)(handle - table) + 1;
         was_ever_used && i < PC_MAX_REGIONS; i++)
        if (table[i].backend != NULL)
            return &table[i];
    return NULL;
}
