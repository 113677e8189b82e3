/* The steps of a key exchange, which decapsulation takes too. */
#pragma once

#include "keys/openssl/operation.h"

#define PC_SECRET_MAX 66 /* on P-521 */
#define PC_POINT_MAX  (1 + 2 * PC_SECRET_MAX)

struct pc_point {
    unsigned char data[PC_POINT_MAX];
    size_t size;
};

struct pc_secret {
    unsigned char data[PC_SECRET_MAX];
    size_t size;
};

/* An EC point comes uncompressed. */
bool pc_encode_point(const struct pc_key_pair *key, struct pc_point *point);
/* These raise an error when they fail. */
bool pc_derive_secret(struct pc_operation *operation, struct pc_span peer,
                      struct pc_secret *secret);
bool pc_run_kdf(const struct pc_operation *operation, const char *name, const char *digest,
                struct pc_span secret, struct pc_span info, unsigned char *output, size_t size);
