/*
 * Wraps secrets for libssl to hold. The wrapping key is made before the lock, so every copy of the
 * vault, restarted or forked, can unwrap them and nothing else can.
 */
#pragma once

#include "keys/sessions/protocol.h"

#include <privcall/vault.h>

/* A value that was wrapped for one use unwraps to noise for any other. */
enum pc_wrap_use {
    PC_WRAP_TLS13_SECRET,
    PC_WRAP_TLS13_KEY,
    PC_WRAP_TLS12_MASTER_SECRET,
    PC_WRAP_TLS12_KEY,
    /* From here on, the wrapped value is longer by a check, so that a forged one is refused. */
    PC_WRAP_SHARED_SECRET,
    PC_WRAP_EPHEMERAL_KEY, /* plus the group's number */
};

struct pc_plain {
    size_t size;
    unsigned char bytes[PC_EPHEMERAL_MAX];
};

/* Declares a struct pc_plain that is wiped at the end of its block. */
#define PC_PLAIN(name)                                                                             \
    __attribute__((cleanup(pc_wipe_plain))) struct pc_plain name;                                  \
    (name).size = 0

void pc_wipe_plain(struct pc_plain *plain);

bool pc_wrap_start(void);

/* These take 16 bytes or more. Wrapping is in place. */
bool pc_wrap(unsigned use, struct pc_plain *value);
bool pc_unwrap(unsigned use, privcall_in wrapped, struct pc_plain *value);
bool pc_put_wrapped(privcall_out out, unsigned use, struct pc_plain *value);
