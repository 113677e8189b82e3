/*
 * The one way to a secret: keys for HMAC, Fernet or AES-GCM. They work as those of key.h do, and
 * each use goes by the secret's file as it is then.
 */
#pragma once

#include "keys/client/key.h"

/* Gives a descriptor to read, or else a negative errno. */
typedef int pc_secret_opener(const char *path, struct pc_failure *failure);

/* `path` names a secret's file or a link, and may be relative. */
int pc_secret_load_any(const char *path, enum privcall_secret_kind kind,
                       struct privcall_secret **secret, struct pc_failure *failure);
/* `path` is absolute, and is no link. `open_file` is NULL unless opening takes special care. */
int pc_secret_load(const char *path, pc_secret_opener *open_file, enum privcall_secret_kind kind,
                   struct privcall_secret **secret, struct pc_failure *failure);
/* The variable is wiped and unset if it loads. */
int pc_secret_load_variable(const char *name, enum privcall_secret_kind kind,
                            struct privcall_secret **secret, struct pc_failure *failure);
/* Takes NULL. */
void pc_secret_free(struct privcall_secret *secret);

enum privcall_secret_kind pc_secret_kind(const struct privcall_secret *secret);
/* Whether it loaded only because its key is the only one. No other thread may be using it. */
bool pc_secret_is_unclear(const struct privcall_secret *secret);

/*
 * The job's scheme may be NULL except for a MAC. Its label is a MAC's salt, AES-GCM's associated
 * data, or the time for Fernet: see struct pc_time_window.
 */
int pc_secret_use(struct privcall_secret *secret, enum pc_key_action action,
                  const struct pc_key_job *job, struct pc_failure *failure);
