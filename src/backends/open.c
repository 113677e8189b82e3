/* privcall_open(): reads the settings, and opens the vault on the first back end that works. */
#include "backends/open.h"

#include "abi/image_reader.h"
#include "backends/debug/host/open.h"
#include "base/module.h"
#include "base/settings.h"
#include "host/lifetime.h"

#include <errno.h>
#include <string.h>

int pc_backend_find(const char *name, const struct pc_backend **backend)
{
    static _Atomic(const void *) ring, pkey;
    int err = 0;

    if (strcmp(name, "ring") == 0) {
        err = pc_load_module(name, "pc_ring_backend", &ring);
        *backend = ring;
    } else if (strcmp(name, "pkey") == 0) {
        err = pc_load_module(name, "pc_pkey_backend", &pkey);
        *backend = pkey;
    } else {
        *backend = &pc_process_backend;
    }
    return err == 0 ? 0 : pc_fail(-err, "%s: %s", name, privcall_error());
}

static int open_on(const char *name, void *opening)
{
    const struct pc_backend *backend;

    int err = pc_backend_find(name, &backend);
    return err != 0 ? err : pc_vault_open(opening, backend);
}

int privcall_open(struct privcall_vault **vault, const struct privcall_image *image,
                  const struct privcall_options *options)
{
    struct pc_opening opening = {.image = image};
    struct pc_choices choices;

    if (vault != NULL)
        *vault = NULL;
    if (vault == NULL || image == NULL)
        return pc_fail(EINVAL, "privcall_open: the %s is NULL", vault == NULL ? "vault" : "image");
    int err = pc_image_check(image);
    if (err == 0)
        err = pc_settings_read_flags(options, &opening.flags);
    if (err == 0)
        err = pc_settings_read_choices(options, "PRIVCALL_BACKEND", pc_backend_names[0],
                                       pc_backend_names, &choices);
    if (err == 0)
        err = pc_settings_read_timeout(options, &opening.timeout_ms);
    if (err != 0)
        return err;
    err = pc_is_debug_build(image) ? pc_debug_open(&opening)
                                   : pc_choices_try(&choices, open_on, &opening);
    *vault = opening.vault;
    return err;
}
