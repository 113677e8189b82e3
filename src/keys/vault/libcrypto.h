/* Starts libcrypto as a vault needs it. The key vault and the session vault both do. */
#pragma once

#include "keys/vault/heap.h"
#include "keys/vault/random.h"

#include <openssl/crypto.h>

static inline bool pc_libcrypto_start(void)
{
    const uint64_t leave_out =
        OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT;

    return pc_heap_start() && OPENSSL_init_crypto(leave_out, NULL) && pc_random_start();
}
