/*
 * A private key as the program holds it: sealed by the vault, with the path of its file. If every
 * copy of that vault is lost, a new vault reads the file again.
 */
#ifndef PC_KEYS_CLIENT_PRIVATE_HALF_H
#define PC_KEYS_CLIENT_PRIVATE_HALF_H

#include "keys/client/key_file.h"

#include <openssl/evp.h>
#include <privcall/privcall.h>

struct pc_private_half;

struct pc_bytes {
    const void *data;
    size_t size;
};

/* Gives NULL for lack of memory. */
struct pc_private_half *pc_private_half_create(const char *path, const struct pc_loaded_key *loaded,
                                               OSSL_LIB_CTX *library, EVP_PKEY *public_half);

/* Takes NULL. */
void pc_private_half_free(struct pc_private_half *half);

/* Calls one stub whose routine gives an enum pc_reason. It must be safe to repeat. */
typedef int pc_key_stub(struct privcall_vault *vault, int64_t *result, struct pc_bytes sealed,
                        void *arguments);

/* Gives true if the routine gave PC_KEY_OK. */
bool pc_private_half_call(struct pc_private_half *half, pc_key_stub *stub, void *arguments,
                          struct pc_failure *failure);

#endif
