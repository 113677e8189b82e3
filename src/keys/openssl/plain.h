/*
 * A key's public half as the provider that owns it sees it: the "plain" provider. We call that
 * provider's own functions, since the EVP functions of our libcrypto may be older than it.
 */
#ifndef PC_KEYS_OPENSSL_PLAIN_H
#define PC_KEYS_OPENSSL_PLAIN_H

#include "keys/openssl/provider.h"

struct pc_plain_key {
    const OSSL_PROVIDER *provider;
    const OSSL_DISPATCH *manager;
    void *data;
};

/* Made on first use, and owned by the slot. On failure it raises an error and gives NULL. */
const struct pc_plain_key *pc_plain_key_of(struct pc_key_slot *slot);
/* For when the slot's public half changes, or the slot goes. */
void pc_plain_key_drop(struct pc_key_slot *slot);

/* The functions that would serve the slot's key if it were plain, or NULL. */
const OSSL_DISPATCH *pc_plain_functions(const struct pc_plain_key *key, enum pc_key_type type,
                                        int operation);

#endif
