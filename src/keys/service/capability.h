/*
 * What a client gets for a load, and sends with each use: a tag, the link's id and the sealed key.
 * The tag binds the other two, so a revoked link's key cannot pass under another link's id.
 * For a secret, one byte with its kind takes the sealed key's place.
 */
#pragma once

#include "keys/client/key.h"

struct pc_capability {
    uint8_t tag[PC_CAPABILITY_TAG_SIZE];
    uint8_t id[PC_LINK_ID_SIZE];
    uint8_t sealed[PC_SEALED_MAX];
};

#define PC_CAPABILITY_HEAD offsetof(struct pc_capability, sealed)

bool pc_capability_read_key(int fd);
/* These take the size of the whole capability. */
bool pc_capability_add_tag(struct pc_capability *capability, size_t size);
bool pc_capability_is_genuine(const struct pc_capability *capability, size_t size);
