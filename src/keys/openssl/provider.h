/* What the parts of the OpenSSL provider share. */
#ifndef PC_KEYS_OPENSSL_PROVIDER_H
#define PC_KEYS_OPENSSL_PROVIDER_H

#include "keys/client/operations.h"
#include "keys/openssl/libcrypto.h"

#include <openssl/core_dispatch.h>

/* Names of our own, so that no other key's operation is ever sent here. */
#define PC_SIGNATURE_NAME "PRIVCALL-SIGNATURE"
#define PC_EDDSA_NAME     "PRIVCALL-EDDSA"
#define PC_CIPHER_NAME    "PRIVCALL-RSA"
#define PC_EXCHANGE_NAME  "PRIVCALL-EXCHANGE"
#define PC_KEM_NAME       "PRIVCALL-KEM"

/* clang-format off */
#define PC_FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}
/* clang-format on */

/* One for each library context that activates the provider. */
struct pc_provider {
    const OSSL_CORE_HANDLE *handle;
    OSSL_LIB_CTX *library;
    bool owns_library;
    atomic_bool stands_last;
    atomic_uint vain_flushes;
    struct pc_libcrypto libcrypto;
    const OSSL_DISPATCH *core;
    OSSL_FUNC_BIO_gets_fn *read_line;
    OSSL_FUNC_core_new_error_fn *new_error;
    OSSL_FUNC_core_vset_error_fn *set_error;
};

/* What OpenSSL holds in an EVP_PKEY. */
struct pc_key_slot {
    struct pc_provider *provider;
    enum pc_key_type type;
    struct pc_key *key; /* NULL until something is imported */
    EVP_PKEY *reformed; /* the public half, if the program has chosen another encoding for it */
    struct pc_plain_key *_Atomic plain; /* see plain.h */
    bool has_only_params;               /* such as a curve with no point */
};

/* The public half as the program should see it, or NULL for an empty slot. */
EVP_PKEY *pc_slot_public_half(const struct pc_key_slot *slot);

/* The entry for `id`, or the table's last one, whose function is NULL. */
const OSSL_DISPATCH *pc_find_function(const OSSL_DISPATCH *table, int id);
/* That function, with its type. */
#define PC_FIND(table, id, name) OSSL_FUNC_##name(pc_find_function(table, OSSL_FUNC_##id))

/* The algorithm that serves a type of key in an OSSL_OP_*, or NULL. */
const char *pc_operation_name(enum pc_key_type type, int operation);

static inline bool pc_includes_private(int selection)
{
    return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

/* These add to the program's error queue, and give 0. */
int pc_raise(const struct pc_provider *provider, const struct pc_failure *failure);
int pc_raise_reason(const struct pc_provider *provider, enum pc_reason reason, const char *detail);

extern const OSSL_ALGORITHM pc_decoders[], pc_key_managers[], pc_signatures[], pc_ciphers[];
extern const OSSL_ALGORITHM pc_exchanges[], pc_kems[], pc_encoders[];

#endif
