/* The provider's state in one library context, and how it reports errors to the program. */
#pragma once

#include "keys/client/failure.h"
#include "keys/dispatch.h"
#include "keys/openssl/libcrypto.h"

#include <stdatomic.h>

struct pc_provider {
    const OSSL_CORE_HANDLE *handle;
    const OSSL_DISPATCH *core;
    struct pc_libcrypto libcrypto;
    OSSL_LIB_CTX *library; /* for the libcrypto that we are linked to */
    OSSL_FUNC_BIO_gets_fn *read_line;
    OSSL_FUNC_core_new_error_fn *new_error;
    OSSL_FUNC_core_vset_error_fn *set_error;
    /* Both are so for the copy that `privcall enable` gives to every program. */
    bool refuses_file_links;
    bool has_other_name;
    bool has_newer_key_types; /* the program's OpenSSL has the post-quantum ones */
    /* See fetch_order.h. */
    atomic_bool has_fetched_others;
    atomic_uint failed_flushes;
};

/* These add to the program's error queue, and give 0. */
int pc_raise(const struct pc_provider *provider, const struct pc_failure *failure);
int pc_raise_reason(const struct pc_provider *provider, enum pc_reason reason, const char *detail);

/* A decoder or an encoder keeps no state, so its context is just the provider. */
void *pc_codec_new(void *provider);
void pc_codec_free(void *provider);
