#include "host/fork.h"

#include "host/registry.h"
#include "host/standby.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <pthread.h>

static int atfork_error;
static _Thread_local bool skips_fork_handlers;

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
        pc_vault_note_unavailable(vault);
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
    vault->why_unavailable[0] = '\0';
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
    if (vault->pool != NULL)
        backend->pool->inherit(vault->pool);
    if (own->active == NULL)
        return;
    vault->restarts += vault->child_starts_from_standby;
    if (backend->adopt(own->active) != 0 ||
        (own->standby != NULL && backend->adopt(own->standby) != 0))
        pc_vault_note_unavailable(vault);
    else
        (void)pc_vault_activate(vault);
}

static void before_fork(void)
{
    struct pc_saved_error saved;

    /* A signal handler that forks cannot wait for the work that it has interrupted. */
    skips_fork_handlers = pc_registry_is_reentered();
    if (skips_fork_handlers)
        return;
    pc_error_save(&saved);
    pc_registry_lock();
    for (struct privcall_vault *vault = pc_registry_first(); vault != NULL; vault = vault->next) {
        vault->is_forking = (vault->routine_count != 0 || pc_vault_has_pool(vault)) &&
                            (vault->flags & PRIVCALL_NO_FORK) == 0;
        if (vault->is_forking)
            pc_standby_repair_before_fork(vault);
        if (vault->is_forking && vault->pool == NULL)
            copy_for_child(vault);
    }
    pc_error_restore(&saved);
}

static void after_fork(void (*finish)(struct privcall_vault *))
{
    struct pc_saved_error saved;

    if (skips_fork_handlers)
        return;
    pc_error_save(&saved);
    for (struct privcall_vault *vault = pc_registry_first(); vault != NULL; vault = vault->next)
        if (vault->is_forking)
            finish(vault);
    pc_registry_unlock();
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

/*
 * The first handlers to be installed run closest to the fork. Ours are installed early, just after
 * those of the regions, so that the program's own handlers can still call a vault.
 */
__attribute__((constructor(102))) static void install_fork_handlers(void)
{
    atfork_error = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

int pc_fork_check_handlers(void)
{
    return atfork_error == 0 ? 0 : pc_fail_errno(atfork_error, "cannot install the fork handlers");
}
