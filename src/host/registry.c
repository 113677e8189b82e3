#include "host/registry.h"

#include "base/page.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct privcall_vault *) vaults; /* only ever added to */
static int cancel_state;

static _Thread_local bool is_inside;

void pc_registry_lock(void)
{
    is_inside = true;
    pthread_mutex_lock(&mutex);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
}

bool pc_registry_try_lock(void)
{
    is_inside = true;
    if (pthread_mutex_trylock(&mutex) != 0) {
        is_inside = false;
        return false;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    return true;
}

void pc_registry_unlock(void)
{
    int saved = cancel_state;

    pthread_mutex_unlock(&mutex);
    is_inside = false;
    pthread_setcancelstate(saved, NULL);
}

/* The record is placed so that the part which a fork wipes ends where a page does. */
static struct privcall_vault *add_record(void)
{
    const size_t wiped = offsetof(struct privcall_vault, backend);
    size_t offset = pc_page_up(wiped) - wiped;
    size_t size = offset + sizeof(struct privcall_vault);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED || madvise(pages, offset + wiped, MADV_WIPEONFORK) != 0) {
        pc_fail_errno(errno, "cannot allocate a vault's record");
        if (pages != MAP_FAILED)
            munmap(pages, size);
        return NULL;
    }
    struct privcall_vault *vault = (void *)(pages + offset);
    vault->next = vaults;
    vaults = vault;
    return vault;
}

/* A fork looks at each lane's holder without the lock, and close has left those NULL. */
static void clear_record(struct privcall_vault *vault)
{
    memset(vault, 0, offsetof(struct privcall_vault, lanes.lane));
    for (size_t i = 0; i < PC_MAX_LANES; i++) {
        struct pc_lane *lane = &vault->lanes.lane[i];
        lane->frame = NULL;
        lane->window = NULL;
        lane->backend_data = NULL;
    }
    memset(&vault->backend, 0,
           offsetof(struct privcall_vault, is_taken) - offsetof(struct privcall_vault, backend));
}

struct privcall_vault *pc_registry_take_record(void)
{
    struct privcall_vault *vault = vaults;

    while (vault != NULL && vault->is_taken)
        vault = vault->next;
    if (vault != NULL)
        clear_record(vault);
    else if ((vault = add_record()) == NULL)
        return NULL;
    vault->is_taken = true;
    return vault;
}

void pc_registry_return_record(struct privcall_vault *vault)
{
    vault->routine_count = 0;
    vault->is_taken = false;
}

bool pc_registry_is_reentered(void)
{
    for (struct privcall_vault *vault = vaults; vault != NULL; vault = vault->next)
        if (pc_lanes_held_by_this_thread(&vault->lanes))
            return true;
    return is_inside;
}

struct privcall_vault *pc_registry_first(void)
{
    return vaults;
}
