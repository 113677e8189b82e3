#include "keys/client/key.h"

#include "key_vault.h"
#include "keys/client/connection.h"

#include <stdlib.h>
#include <string.h>

struct pc_key *pc_key_create(OSSL_LIB_CTX *library, enum pc_key_type type, EVP_PKEY *public_half,
                             struct pc_bytes sealed)
{
    struct pc_key *key = public_half != NULL ? malloc(sizeof *key + sealed.size) : NULL;

    if (key == NULL) {
        EVP_PKEY_free(public_half);
        return NULL;
    }
    *key = (struct pc_key){.references = 1,
                           .type = type,
                           .library = library,
                           .public_half = public_half,
                           .sealed_size = sealed.size};
    if (sealed.size != 0) {
        memcpy(key->sealed, sealed.data, sealed.size);
        pc_connection_hold();
    }
    return key;
}

struct pc_key *pc_key_without_private_half(const struct pc_key *key)
{
    if (!EVP_PKEY_up_ref(key->public_half))
        return NULL;
    return pc_key_create(key->library, key->type, key->public_half, (struct pc_bytes){0});
}

struct pc_key *pc_key_share(struct pc_key *key)
{
    if (key != NULL)
        atomic_fetch_add(&key->references, 1);
    return key;
}

static int call_forget(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct pc_key *key = arguments;

    return key_vault_forget(vault, result, key->sealed, key->sealed_size);
}

void pc_key_release(struct pc_key *key)
{
    struct pc_failure ignored; /* a vault that fails has lost its working copies anyway */

    if (key == NULL || atomic_fetch_sub(&key->references, 1) != 1)
        return;
    if (key->was_used)
        (void)pc_connection_call(call_forget, key, NULL, &ignored);
    if (key->sealed_size != 0)
        pc_connection_release();
    EVP_PKEY_free(key->public_half);
    /* The sealed key would go on working for whoever found it. */
    explicit_bzero(key->sealed, key->sealed_size);
    free(key);
}

EVP_PKEY_CTX *pc_key_public_context(const struct pc_key *key)
{
    return EVP_PKEY_CTX_new_from_pkey(key->library, key->public_half, PC_OTHER_PROVIDERS);
}

struct call {
    const struct pc_key *key;
    pc_key_stub *stub;
    void *arguments;
};

static int call_with_key(struct privcall_vault *vault, int64_t *result, void *arguments)
{
    const struct call *call = arguments;
    const struct pc_bytes sealed = {call->key->sealed, call->key->sealed_size};

    return call->stub(vault, result, sealed, call->arguments);
}

bool pc_key_call(struct pc_key *key, pc_key_stub *stub, void *arguments, struct pc_failure *failure)
{
    int64_t reason;

    if (!pc_key_is_private(key))
        return pc_failed_with(failure, PC_KEY_BAD_SCHEME, "this is a public key");
    if (!key->was_used)
        key->was_used = true;
    return pc_connection_call(call_with_key, &(struct call){key, stub, arguments}, &reason,
                              failure) &&
           (reason == PC_KEY_OK || pc_failed(failure, reason));
}
