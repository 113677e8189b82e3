#include "host/registry.h"

#include "host/standby.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct privcall_vault *) vaults; /* only ever added to */
static int cancel_state;
static int atfork_error;

static _Thread_local bool is_inside;
static _Thread_local bool leaves_fork_alone;

void pc_registry_enter(void)
{
    is_inside = true;
    pthread_mutex_lock(&mutex);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
}

bool pc_registry_try_enter(void)
{
    is_inside = true;
    if (pthread_mutex_trylock(&mutex) != 0) {
        is_inside = false;
        return false;
    }
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    return true;
}

void pc_registry_leave(void)
{
    int saved = cancel_state;

    pthread_mutex_unlock(&mutex);
    is_inside = false;
    pthread_setcancelstate(saved, NULL);
}

static struct privcall_vault *add_record(void)
{
    struct privcall_vault *vault =
        mmap(NULL, sizeof *vault, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (vault == MAP_FAILED ||
        madvise(vault, offsetof(struct privcall_vault, backend), MADV_WIPEONFORK) != 0) {
        pc_fail_errno(errno, "cannot allocate a vault's record");
        if (vault != MAP_FAILED)
            munmap(vault, sizeof *vault);
        return NULL;
    }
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

    if (atfork_error != 0) {
        pc_fail_errno(atfork_error, "cannot install the fork handlers");
        return NULL;
    }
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

static void copy_for_child(struct privcall_vault *vault)
{
    const struct pc_backend *backend = vault->backend;
    struct pc_instance *standby = vault->instances.standby;
    struct pc_instances *copies = &vault->for_child;

    *copies = (struct pc_instances){0};
    int err = pc_vault_pause(vault);
    if (err == 0)
        err = backend->copy(vault->instances.active, true, &copies->active);
    /* The parent's next call would restart it, so the child starts from the same state. */
    vault->child_starts_from_standby = standby != NULL && (err == -EOWNERDEAD || err == -ETIMEDOUT);
    if (vault->child_starts_from_standby)
        err = backend->copy(standby, true, &copies->active);
    if (err != 0) {
        pc_fail(-err, "fork could not copy it: %s", privcall_error());
        pc_vault_note_absence(vault);
        copies->active = NULL;
    } else if (standby != NULL && backend->copy(standby, true, &copies->standby) != 0) {
        copies->standby = NULL;
    }
    /* A fork handler that runs after this one may wait for a thread that is to call. */
    pc_lanes_soften_pause(&vault->lanes);
}

static void disown(const struct pc_backend *backend, struct pc_instances *instances,
                   enum pc_fork_side side)
{
    if (instances->active != NULL)
        backend->disown(instances->active, side);
    if (instances->standby != NULL)
        backend->disown(instances->standby, side);
    *instances = (struct pc_instances){0};
}

static void finish_in_parent(struct privcall_vault *vault)
{
    disown(vault->backend, &vault->for_child, PC_IN_PARENT);
    vault->why_absent[0] = '\0';
    pc_lanes_resume(&vault->lanes);
}

static void finish_in_child(struct privcall_vault *vault)
{
    const struct pc_backend *backend = vault->backend;
    struct pc_instances *own = &vault->instances;

    disown(backend, own, PC_IN_CHILD);
    *own = vault->for_child;
    vault->for_child = (struct pc_instances){0};
    vault->is_ours = true;
    if (vault->family != NULL)
        backend->family->inherit(vault->family);
    if (own->active == NULL)
        return;
    vault->restarts += vault->child_starts_from_standby;
    if (backend->adopt(own->active) != 0 ||
        (own->standby != NULL && backend->adopt(own->standby) != 0))
        pc_vault_note_absence(vault);
    else
        (void)pc_vault_activate(vault);
}

bool pc_registry_is_interrupted(void)
{
    for (struct privcall_vault *vault = vaults; vault != NULL; vault = vault->next)
        if (pc_lanes_held_by_this_thread(&vault->lanes))
            return true;
    return is_inside;
}

static void before_fork(void)
{
    struct pc_saved_error saved;

    /* A signal handler that forks cannot wait for the work that it has interrupted. */
    leaves_fork_alone = pc_registry_is_interrupted();
    if (leaves_fork_alone)
        return;
    pc_error_save(&saved);
    pc_registry_enter();
    for (struct privcall_vault *vault = vaults; vault != NULL; vault = vault->next) {
        vault->is_forking = (vault->routine_count != 0 || pc_vault_has_family(vault)) &&
                            (vault->flags & PRIVCALL_NO_FORK) == 0;
        if (vault->is_forking)
            pc_standby_mend_before_fork(vault);
        if (vault->is_forking && vault->family == NULL)
            copy_for_child(vault);
    }
    pc_error_restore(&saved);
}

static void after_fork(void (*finish)(struct privcall_vault *))
{
    struct pc_saved_error saved;

    if (leaves_fork_alone)
        return;
    pc_error_save(&saved);
    for (struct privcall_vault *vault = vaults; vault != NULL; vault = vault->next)
        if (vault->is_forking)
            finish(vault);
    pc_registry_leave();
    pc_error_restore(&saved);
}

static void after_fork_in_parent(void)
{
    after_fork(finish_in_parent);
}

static void after_fork_in_child(void)
{
    after_fork(finish_in_child);
}

/* Early, so that most other handlers run outside ours, and may call a vault. Regions' come first.
 */
__attribute__((constructor(102))) static void install_fork_handlers(void)
{
    atfork_error = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
