/* Calls the vault's routines for secrets. */
#include "keys/client/sealed_secret.h"

#include "key_vault.h"
#include "keys/client/connection.h"

#include <stdlib.h>
#include <string.h>

struct pc_sealed_secret *pc_sealed_secret_create(const void *bytes, size_t size)
{
    struct pc_sealed_secret *sealed = malloc(sizeof *sealed + size);

    if (sealed != NULL) {
        *sealed = (struct pc_sealed_secret){.references = 1, .size = size};
        memcpy(sealed->bytes, bytes, size);
    }
    return sealed;
}

/* The sealed keys would go on working for whoever found them. */
void pc_sealed_secret_release(struct pc_sealed_secret *sealed)
{
    if (sealed == NULL || --sealed->references != 0)
        return;
    explicit_bzero(sealed->bytes, sealed->size);
    free(sealed);
}

struct secret_load {
    int fd;
    enum privcall_secret_kind kind;
    uint32_t line;
    unsigned vault_number;
    size_t size;
    unsigned char bytes[PC_SEALED_MAX];
};

static int call_load(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    struct secret_load *load = arguments;

    (void)lseek(load->fd, 0, SEEK_SET);
    load->vault_number = pc_connection_vault_number();
    load->size = sizeof load->bytes;
    return key_vault_load_secret(vault, result, load->fd, load->kind, &load->line,
                                 &(size_t){sizeof load->line}, load->bytes, &load->size);
}

int pc_sealed_secret_read(int fd, const char *name, enum privcall_secret_kind kind,
                          struct pc_sealed_secret **sealed, struct pc_failure *failure)
{
    struct secret_load *load = malloc(sizeof *load);
    int64_t reason;

    if (load == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    load->fd = fd;
    load->kind = kind;
    int err = pc_connection_open_and_call(call_load, load, &reason, failure);
    if (err == 0 && reason != PC_KEY_OK)
        err = load->line != 0 ? pc_failed_with(failure, reason, "line %u of %s", load->line, name)
                              : pc_failed_with(failure, reason, "%s", name);
    *sealed = err == 0 ? pc_sealed_secret_create(load->bytes, load->size) : NULL;
    if (*sealed != NULL) {
        (*sealed)->vault_number = load->vault_number;
        (*sealed)->is_unclear = load->line != 0;
    } else if (err == 0) {
        err = pc_failed(failure, PC_KEY_NO_MEMORY);
    }
    explicit_bzero(load, sizeof *load);
    free(load);
    return err;
}

struct secret_use {
    const struct pc_sealed_secret *sealed;
    enum pc_key_action action;
    const struct pc_key_job *job;
    size_t room;
};

static int call_use(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct secret_use *use = arguments;
    const struct pc_key_job *job = use->job;

    *job->size = use->room;
    return key_vault_use_secret(vault, result, use->sealed->bytes, use->sealed->size, use->action,
                                job->scheme, sizeof *job->scheme, job->input.data, job->input.size,
                                job->label.data, job->label.size, job->output, job->size);
}

int pc_sealed_secret_use(const struct pc_sealed_secret *sealed, enum pc_key_action action,
                         const struct pc_key_job *job, size_t room, struct pc_failure *failure)
{
    int64_t reason;
    int err = pc_connection_open_and_call(call_use, &(struct secret_use){sealed, action, job, room},
                                          &reason, failure);

    return err != 0 || reason == PC_KEY_OK ? err : pc_failed(failure, reason);
}
