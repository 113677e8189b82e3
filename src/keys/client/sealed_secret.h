/* One version of a secret's keys, sealed by the vault or standing for the key service's. */
#pragma once

#include "keys/client/key.h"

#include <stdatomic.h>

/* It never changes, so a call can go on with it while a newer version takes its place. */
struct pc_sealed_secret {
    atomic_uint references;
    unsigned vault_number; /* of the vault that sealed it */
    bool is_unclear;       /* its one key would not be allowed beside others */
    size_t size;
    unsigned char bytes[];
};

/* Gives NULL for lack of memory. */
struct pc_sealed_secret *pc_sealed_secret_create(const void *bytes, size_t size);
/* Takes NULL. */
void pc_sealed_secret_release(struct pc_sealed_secret *sealed);

/* Has the vault read an open file, which errors call `name`. The caller has a hold. */
int pc_sealed_secret_read(int fd, const char *name, enum privcall_secret_kind kind,
                          struct pc_sealed_secret **sealed, struct pc_failure *failure);

/* `room` stands for the job's own figure. */
int pc_sealed_secret_use(const struct pc_sealed_secret *sealed, enum pc_key_action action,
                         const struct pc_key_job *job, size_t room, struct pc_failure *failure);
