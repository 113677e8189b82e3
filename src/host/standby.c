#include "host/standby.h"

#include "host/registry.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <sys/single_threaded.h>

/* After a failed repair, the next waits for a second and this many times as long as that one took.
 */
#define BACKOFF_FACTOR 4

static bool is_known_dead(const struct privcall_vault *vault, const struct pc_instance *instance)
{
    return vault->backend->is_dead != NULL && vault->backend->is_dead(instance);
}

bool pc_standby_may_be_lost(const struct privcall_vault *vault)
{
    const struct pc_instance *standby = vault->instances.standby;

    /* Another thread could be replacing the pool's standbys, so only a lone one may look. */
    if (vault->pool != NULL && __libc_single_threaded)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that table created the pool */
        return vault->keeps_standby && vault->backend->pool->count_standbys(vault->pool) == 0;
    return vault->keeps_standby && (standby == NULL || is_known_dead(vault, standby));
}

static void set_standby(struct privcall_vault *vault, struct pc_instance *standby)
{
    struct pc_saved_error saved;

    pc_error_save(&saved);
    if (vault->instances.standby != NULL)
        vault->backend->close(vault->instances.standby);
    vault->instances.standby = standby;
    pc_error_restore(&saved);
}

/*
 * A standby that was to be replaced must never come back unseen, so it goes even if no new one can
 * be made. It stays only if the vault itself has died, and with it the newer state.
 */
static int copy_to_standby(struct privcall_vault *vault)
{
    struct pc_instance *fresh;
    int err = vault->backend->copy(vault->instances.active, false, &fresh);
    bool has_died = err == -EOWNERDEAD || err == -ETIMEDOUT;

    if (has_died &&
        (vault->backend->is_dead == NULL || is_known_dead(vault, vault->instances.active)))
        return err;
    set_standby(vault, err == 0 ? fresh : NULL);
    return has_died ? -EAGAIN : err; /* only the new copy has died */
}

static int replace_standby(struct privcall_vault *vault)
{
    int err = pc_vault_pause(vault) == 0 ? copy_to_standby(vault) : -EAGAIN;

    pc_lanes_resume(&vault->lanes);
    return err;
}

/* `count` is for a pool. Any other vault has one standby. */
static int keep_standbys(struct privcall_vault *vault, unsigned count)
{
    if (vault->pool != NULL)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): that table created the pool */
        return vault->backend->pool->keep_standbys(vault->pool, vault->instances.active, count);
    return pc_standby_may_be_lost(vault) ? replace_standby(vault) : 0;
}

/* Runs `repair`, unless it has failed a short while ago. */
static void repair_if_due(struct privcall_vault *vault, int (*repair)(struct privcall_vault *))
{
    uint64_t start = pc_now_ns();

    if (start >= vault->renew_standby_ns && repair(vault) != 0) {
        uint64_t end = pc_now_ns();
        vault->renew_standby_ns = end + PC_NS_PER_S + BACKOFF_FACTOR * (end - start);
    }
}

static int keep_one_standby(struct privcall_vault *vault)
{
    return keep_standbys(vault, 1);
}

int pc_standby_start(struct privcall_vault *vault)
{
    const struct pc_pool_backend *pool = vault->backend->pool;
    uint32_t flags = vault->flags & (PRIVCALL_STATELESS | PRIVCALL_NO_FORK);
    int err = 0;

    pc_registry_lock();
    if (flags == PRIVCALL_STATELESS && pool != NULL && !vault->keeps_standby) {
        struct pc_pool *created = NULL;
        err = pool->create(vault->instances.active, &created);
        vault->pool = created;
    }
    if (err == 0) {
        vault->keeps_standby = true;
        err = keep_one_standby(vault);
    }
    pc_registry_unlock();
    if (err != 0)
        return pc_fail(-err, "the vault is locked but has no standby: %s", privcall_error());
    return 0;
}

void pc_standby_repair(struct privcall_vault *vault)
{
    struct pc_saved_error saved;

    if (!pc_registry_try_lock())
        return;
    pc_error_save(&saved);
    repair_if_due(vault, keep_one_standby);
    pc_error_restore(&saved);
    pc_registry_unlock();
}

static int replace_active(struct privcall_vault *vault)
{
    struct pc_instance *fresh;

    if (vault->pool == NULL && vault->instances.standby == NULL)
        return pc_fail(EOWNERDEAD, "there is none");
    int err = vault->pool != NULL ? vault->backend->pool->copy(vault->pool, &fresh)
                                  : vault->backend->copy(vault->instances.standby, false, &fresh);
    if (err != 0)
        return err;
    pc_lanes_pause(&vault->lanes);
    if (vault->instances.active != NULL) {
        vault->backend->close(vault->instances.active);
        vault->restarts++;
    }
    vault->instances.active = fresh;
    err = pc_vault_activate(vault);
    pc_lanes_resume(&vault->lanes);
    return err;
}

/* A server's master loads its keys and then only forks. It gets a copy again at its next call. */
static void close_unused_copy(struct privcall_vault *vault)
{
    if (atomic_exchange(&vault->was_called, false) || vault->pool == NULL ||
        vault->instances.active == NULL || !__libc_single_threaded || vault->callers != 0)
        return;
    vault->routine_count = 0;
    vault->usable_lanes = 0;
    vault->backend->close(vault->instances.active);
    vault->instances.active = NULL;
}

static int prepare_for_child(struct privcall_vault *vault)
{
    struct pc_instance *active = vault->instances.active;
    int err = 0;

    /*
     * A first call needs the registry, which a fork holds. A later fork handler may wait for a
     * thread that is to call, so such a process gets its copy now.
     */
    if (active == NULL ? !__libc_single_threaded
                       : vault->instances.standby != NULL && is_known_dead(vault, active))
        err = replace_active(vault);
    /* A child of a pool has no copy of its own, and should outlive the loss of one standby. */
    if (err == 0)
        err = keep_standbys(vault, PC_POOL_STANDBYS);
    if (err == 0)
        close_unused_copy(vault);
    return err;
}

void pc_standby_repair_before_fork(struct privcall_vault *vault)
{
    repair_if_due(vault, prepare_for_child);
}

int pc_standby_restart(struct privcall_vault *vault, uint32_t restarts)
{
    pc_registry_lock();
    int err = vault->restarts == restarts ? replace_active(vault) : 0;
    pc_registry_unlock();
    if (err == 0)
        return 0;
    if (vault->pool != NULL)
        return pc_fail(-err, "the vault is dead, and was not replaced: %s", privcall_error());
    return pc_fail(EOWNERDEAD, "the vault is dead, and its standby could not replace it: %s",
                   privcall_error());
}

int pc_standby_get_first_copy(struct privcall_vault *vault)
{
    int err = 0;

    /* A child that skipped the fork handlers may find the registry held for ever. */
    if (!vault->is_ours)
        return pc_vault_fail_unavailable(vault);
    pc_registry_lock();
    if (vault->routine_count == 0)
        err = pc_vault_has_pool(vault) ? replace_active(vault) : pc_vault_fail_unavailable(vault);
    pc_registry_unlock();
    return err;
}

static int checkpoint(struct privcall_vault *vault, uint32_t restarts)
{
    if (vault->routine_count == 0 && !pc_vault_has_pool(vault))
        return pc_vault_fail_unavailable(vault);
    if (!vault->keeps_standby)
        return pc_fail(EINVAL, "there is no standby without PRIVCALL_RESTART and privcall_lock()");
    if ((vault->flags & PRIVCALL_STATELESS) != 0)
        return keep_one_standby(vault);
    if (vault->restarts != restarts)
        return pc_fail(ESTALE, "the vault has been restarted, and may have lost the change");
    return replace_standby(vault);
}

int privcall_checkpoint(struct privcall_vault *vault, uint32_t restarts)
{
    int err;

    if (vault == NULL) {
        err = pc_fail(EINVAL, "the vault is NULL");
    } else if (!vault->is_ours) {
        err = pc_vault_fail_unavailable(vault);
    } else if (pc_registry_is_reentered()) {
        err = pc_fail(EDEADLK, "this thread is inside the library already");
    } else {
        pc_registry_lock();
        err = checkpoint(vault, restarts);
        pc_registry_unlock();
    }
    return err == 0 ? 0 : pc_fail(-err, "privcall_checkpoint: %s", privcall_error());
}

uint32_t privcall_restarts(const struct privcall_vault *vault)
{
    return vault != NULL ? vault->restarts : 0;
}
