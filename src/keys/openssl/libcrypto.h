/* Functions of the program's libcrypto, which may be another than the one that we are linked to. */
#pragma once

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <stdbool.h>

/* clang-format off */
#define PC_EACH_LIBCRYPTO_FUNCTION(each) \
    each(ERR_pop_to_mark)                \
    each(ERR_set_mark)                   \
    each(EVP_KEYMGMT_fetch)              \
    each(EVP_KEYMGMT_free)               \
    each(EVP_KEYMGMT_get0_provider)      \
    each(EVP_PKEY_CTX_free)              \
    each(EVP_PKEY_CTX_new_from_name)     \
    each(EVP_PKEY_free)                  \
    each(EVP_PKEY_fromdata)              \
    each(EVP_PKEY_fromdata_init)         \
    each(OSSL_PROVIDER_try_load)         \
    each(OSSL_PROVIDER_unload)
/* clang-format on */

#define PC_LIBCRYPTO_FIELD(name) typeof (&(name))(name);

struct pc_libcrypto {
    bool is_ours;              /* it is the one that we are linked to */
    bool is_found;             /* false if the program's own static copy is hidden */
    const char *config_folder; /* where its openssl.cnf is, or NULL unless it is a shared library */
    OSSL_LIB_CTX *library;
    PC_EACH_LIBCRYPTO_FUNCTION(PC_LIBCRYPTO_FIELD)
    /* These are deprecated, so they may be NULL even then. */
    const void *(*get_rsa)(const EVP_PKEY *);
    const void *(*get_ec_key)(const EVP_PKEY *);
};

/* `core` is any address in that libcrypto, and `library` is one of its contexts. */
struct pc_libcrypto pc_libcrypto_find(const void *core, OSSL_LIB_CTX *library);
