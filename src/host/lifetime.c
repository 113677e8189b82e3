/* A vault's life in the program: open, lock and close. */
#include "host/lifetime.h"

#include "abi/image_reader.h"
#include "base/settings.h"
#include "host/call.h"
#include "host/fork.h"
#include "host/registry.h"
#include "host/standby.h"

#include <errno.h>
#include <pthread.h>

static void describe(struct privcall_vault *vault, const struct pc_opening *opening)
{
    const struct privcall_image *image = opening->image;

    vault->is_ours = true;
    vault->image = image;
    vault->first_number = image->first_number;
    vault->timeout_ms = opening->timeout_ms;
    vault->flags = opening->flags;
    if ((vault->flags & PRIVCALL_STATELESS) != 0)
        vault->flags |= PRIVCALL_RESTART;
    for (uint32_t i = 0; i < image->routine_count; i++) {
        const struct pc_image_routine *routine = &pc_image_routines(image)[i];
        vault->integer_counts[i] = (int8_t)routine->argument_count;
        for (unsigned j = 0; j < routine->argument_count; j++)
            if (routine->kinds[j] > PRIVCALL_KIND_U64)
                vault->integer_counts[i] = PC_NOT_ONLY_INTEGERS;
    }
}

static bool takes_public_bytes(const struct privcall_image *image)
{
    const struct pc_image_routine *routines = pc_image_routines(image);

    for (uint32_t i = 0; i < image->routine_count; i++)
        for (unsigned j = 0; j < routines[i].argument_count; j++)
            if (PRIVCALL_KIND_IS_PUBLIC(routines[i].kinds[j]))
                return true;
    return false;
}

static int start_on(struct privcall_vault *vault, const struct pc_backend *backend,
                    const struct pc_image_flavour *flavour)
{
    const struct privcall_image *image = vault->image;
    const struct pc_launch launch = {
        .name = image->name,
        .program = (const char *)image + flavour->offset,
        .program_size = flavour->size,
        .may_swap = pc_settings_may_swap(vault->flags),
        .accepts_code_gaps = (vault->flags & PRIVCALL_ACCEPT_CODE_GAPS) != 0,
        .takes_public_bytes = takes_public_bytes(image),
        .timeout_ms = vault->timeout_ms,
    };

    int err = backend->open(&launch, &vault->instances.active);
    if (err != 0)
        return err;
    vault->backend = backend;
    vault->call_integers = backend->call_integers != NULL ? backend->call_integers : pc_call;
    vault->invoke =
        backend->find_invoke != NULL && vault->timeout_ms == 0 ? backend->find_invoke() : pc_invoke;
    err = pc_vault_activate(vault);
    if (err != 0)
        backend->close(vault->instances.active);
    return err;
}

static int open_in_new_record(struct pc_opening *opening, const struct pc_backend *backend,
                              const struct pc_image_flavour *flavour)
{
    struct privcall_vault *vault = pc_registry_take_record();

    if (vault == NULL)
        return -ENOMEM;
    describe(vault, opening);
    int err = start_on(vault, backend, flavour);
    if (err == 0)
        opening->vault = vault;
    else
        pc_registry_return_record(vault);
    return err;
}

int pc_vault_open(struct pc_opening *opening, const struct pc_backend *backend)
{
    const struct pc_image_flavour *flavour;

    int err = pc_fork_check_handlers();
    if (err != 0)
        return err;
    err = pc_image_find_flavour(opening->image, backend->flavour, &flavour);
    if (err != 0)
        return pc_fail(-err, "%s: %s", backend->name, privcall_error());
    pc_registry_lock();
    /* The probe comes before any system call, since a sandbox may kill the program for one. */
    err = backend->probe();
    if (err == 0)
        err = open_in_new_record(opening, backend, flavour);
    pc_registry_unlock();
    return err;
}

int privcall_lock(struct privcall_vault *vault)
{
    if (vault == NULL)
        return pc_fail(EINVAL, "privcall_lock: the vault is NULL");
    atomic_fetch_add(&vault->callers, 1);
    int err = pc_call_lock(vault);
    if (err == 0 && (vault->flags & PRIVCALL_RESTART) != 0)
        err = pc_standby_start(vault);
    pc_lanes_count_down(&vault->lanes, &vault->callers);
    return err;
}

static void end(const struct privcall_vault *vault, struct pc_instance *instance)
{
    if (instance == NULL)
        return;
    if (vault->is_ours)
        vault->backend->close(instance);
    else
        vault->backend->disown(instance, PC_IN_CHILD);
}

void privcall_close(struct privcall_vault *vault)
{
    struct pc_saved_error saved;
    int cancel_state;

    if (vault == NULL)
        return;
    pc_error_save(&saved);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pc_registry_lock();
    vault->is_closed = true;
    vault->routine_count = 0;
    pc_registry_unlock();

    pc_lanes_await_zero(&vault->lanes, &vault->callers);
    pc_lanes_pause(&vault->lanes);
    end(vault, vault->instances.standby);
    end(vault, vault->instances.active);
    if (vault->pool != NULL)
        vault->backend->pool->leave(vault->pool);

    pc_registry_lock();
    pc_registry_return_record(vault);
    pc_registry_unlock();
    pthread_setcancelstate(cancel_state, NULL);
    pc_error_restore(&saved);
}

const char *privcall_backend(const struct privcall_vault *vault)
{
    return vault != NULL ? vault->backend->name : "";
}
