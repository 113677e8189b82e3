#include "keys/client/key.h"

#include <stdlib.h>

struct pc_key *pc_key_create(OSSL_LIB_CTX *library, enum pc_key_type type, EVP_PKEY *public_half)
{
    struct pc_key *key = public_half != NULL ? malloc(sizeof *key) : NULL;

    if (key == NULL) {
        EVP_PKEY_free(public_half);
        return NULL;
    }
    *key = (struct pc_key){
        .references = 1, .type = type, .library = library, .public_half = public_half};
    return key;
}

struct pc_key *pc_key_share(struct pc_key *key)
{
    if (key != NULL)
        atomic_fetch_add(&key->references, 1);
    return key;
}

void pc_key_release(struct pc_key *key)
{
    if (key == NULL || atomic_fetch_sub(&key->references, 1) != 1)
        return;
    pc_private_half_free(key->private_half);
    EVP_PKEY_free(key->public_half);
    free(key);
}

EVP_PKEY_CTX *pc_key_public_context(const struct pc_key *key)
{
    return EVP_PKEY_CTX_new_from_pkey(key->library, key->public_half, PC_OTHER_PROVIDERS);
}

bool pc_key_call(struct pc_key *key, pc_key_stub *stub, void *arguments, struct pc_failure *failure)
{
    if (!pc_key_is_private(key))
        return pc_failed_with(failure, PC_KEY_BAD_SCHEME, "this is a public key");
    return pc_private_half_call(key->private_half, stub, arguments, failure);
}
