/*
 * The sealed keys of each linked secret. The service keeps them, and not its clients, so that all
 * of those change keys at once, and none can go on with a key that has left the file.
 */
#pragma once

#include "keys/client/secret.h"

/* Reads the file at `path`, and so fails if that is bad now, even if the secret is known. */
int pc_secrets_load(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind, const char *path,
                    struct pc_failure *failure);

/* Gives NULL unless it has been loaded. The result lasts as long as the service. */
struct privcall_secret *pc_secrets_find(const uint8_t id[PC_LINK_ID_SIZE], uint32_t kind);
