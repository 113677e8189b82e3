/* A key as the program holds it: the public half in the clear, and the private half sealed. */
#ifndef PC_KEYS_CLIENT_KEY_H
#define PC_KEYS_CLIENT_KEY_H

#include "keys/client/private_half.h"

#include <openssl/evp.h>
#include <stdatomic.h>

/* Public halves are ordinary keys, which belong to some other provider. */
#define PC_OTHER_PROVIDERS "provider!=privcall"

struct pc_key {
    atomic_uint references;
    bool came_with_certificate;
    enum pc_key_type type;
    OSSL_LIB_CTX *library;
    EVP_PKEY *public_half;
    struct pc_private_half *private_half; /* NULL in a public key */
};

/* Gives a public key, or NULL. It takes over `public_half`, which may be NULL. */
struct pc_key *pc_key_create(OSSL_LIB_CTX *library, enum pc_key_type type, EVP_PKEY *public_half);

/* Both take NULL. */
struct pc_key *pc_key_share(struct pc_key *key);
void pc_key_release(struct pc_key *key);

EVP_PKEY_CTX *pc_key_public_context(const struct pc_key *key);

static inline bool pc_key_is_private(const struct pc_key *key)
{
    return key->private_half != NULL;
}

/* Gives true if the routine gave PC_KEY_OK. */
bool pc_key_call(struct pc_key *key, pc_key_stub *stub, void *arguments,
                 struct pc_failure *failure);

#endif
