/* Keeps recently used keys decoded. Dropping one costs only time. EC keys are not kept. */
#pragma once

#include "keys/protocol.h"

#include <openssl/evp.h>
#include <privcall/vault.h>

/* One thread's use of a key. The signer, once made, stays with it for the next user. */
struct pc_lease {
    EVP_PKEY *key;
    enum pc_key_type type;
    EVP_PKEY_CTX *signer; /* may be NULL */
    struct pc_scheme scheme;
    struct pc_cached_key *owner;
    struct pc_lease *next_idle;
};

/* `budget` is roughly the bytes that cached keys may take. The last key used stays in any case. */
void pc_cache_start(size_t budget);
/* `name` is the start of the sealed key that held `plain`. Gives NULL for lack of memory. */
struct pc_lease *pc_cache_borrow(const void *name, const unsigned char *plain, size_t size);
void pc_cache_return(struct pc_lease *lease);
/* Gives the number of keys that remain. */
size_t pc_cache_forget(privcall_in sealed);
