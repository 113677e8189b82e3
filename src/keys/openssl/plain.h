/*
 * A key's public half as keydata of the plain provider: the one that would hold the key if it were
 * plain, usually OpenSSL's default. We call that provider's own functions, since the EVP functions
 * of our libcrypto may be older than it.
 */
#pragma once

#include "keys/openssl/keydata.h"

struct pc_plain_key {
    const OSSL_PROVIDER *provider;
    const OSSL_DISPATCH *manager;
    void *data;
};

/* Made on first use, and owned by the keydata. On failure it raises an error and gives NULL. */
const struct pc_plain_key *pc_plain_key_of(struct pc_keydata *keydata);
/* Call this when the public half changes, or the keydata is freed. */
void pc_plain_key_drop(struct pc_keydata *keydata);

/* The functions that would serve the keydata's key if it were plain, or NULL. */
const OSSL_DISPATCH *pc_plain_functions(const struct pc_plain_key *key, enum pc_key_type type,
                                        int operation);
