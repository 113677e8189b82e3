/* What the parts of the OpenSSL provider share. */
#ifndef PC_KEYS_PROVIDER_PROVIDER_H
#define PC_KEYS_PROVIDER_PROVIDER_H

#include "keys/client/operations.h"

#include <openssl/core_dispatch.h>

/* Names of our own, so that no other key's operation is ever sent here. */
#define PC_SIGNATURE_NAME "PRIVCALL-SIGNATURE"
#define PC_CIPHER_NAME    "PRIVCALL-RSA"
/* The structure that one decoder passes to the next, and the key type that makes OpenSSL try it. */
#define PC_LINK_NAME "PRIVCALL-LINK"

/* clang-format off */
#define PC_FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}
/* clang-format on */

/* One for each library context that activates the provider. */
struct pc_provider {
    const OSSL_CORE_HANDLE *handle;
    OSSL_LIB_CTX *library;
    bool owns_library;
    atomic_bool stands_last;
    OSSL_FUNC_BIO_gets_fn *read_line;
    OSSL_FUNC_core_new_error_fn *new_error;
    OSSL_FUNC_core_vset_error_fn *set_error;
};

/* What OpenSSL holds in an EVP_PKEY. */
struct pc_key_slot {
    struct pc_provider *provider;
    enum pc_key_type type;
    struct pc_key *key; /* NULL until something is imported */
};

/* These add to the program's error queue, and give 0. */
int pc_raise(const struct pc_provider *provider, const struct pc_failure *failure);
int pc_raise_reason(const struct pc_provider *provider, enum pc_reason reason, const char *detail);

extern const OSSL_ALGORITHM pc_decoders[], pc_key_managers[], pc_signatures[], pc_ciphers[];

#endif
