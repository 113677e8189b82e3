/* A secret's file, a stored format: docs/secrets.md defines it. */
#pragma once

#include "keys/protocol.h"

#include <privcall/vault.h>
#include <string.h>

#define PC_SECRET_MARK      3 /* no sealed private key starts with this */
#define PC_SECRET_BYTES_MAX 9600

/* What is sealed of a secret, as far as its last key. */
struct pc_secret_keys {
    uint8_t mark;
    uint8_t kind;  /* enum privcall_secret_kind */
    uint16_t used; /* of `list` */
    /* Each key follows its size, a uint16_t. The newest is first. */
    unsigned char list[PC_SECRET_BYTES_MAX + PC_SECRET_KEYS_MAX * sizeof(uint16_t)];
};

/*
 * `line` gets the number of a line that is at fault. On success, it gets that of a lone key that
 * would not be allowed beside others, or else 0. The caller wipes `keys` in any case.
 */
enum pc_reason pc_secret_file_read(privcall_file file, uint32_t kind, struct pc_secret_keys *keys,
                                   uint32_t *line);

static inline size_t pc_secret_keys_size(const struct pc_secret_keys *keys)
{
    return offsetof(struct pc_secret_keys, list) + keys->used;
}

/* Gives the key after `key`, or the newest if that is empty. The one after the last is empty. */
static inline privcall_in pc_secret_next_key(const struct pc_secret_keys *keys, privcall_in key)
{
    const char *list = (const char *)keys->list;
    const char *next = key.len != 0 ? key.data + key.len : list;
    uint16_t size;

    if (next == list + keys->used)
        return (privcall_in){0};
    memcpy(&size, next, sizeof size);
    return (privcall_in){next + sizeof size, size};
}
