/* ECDSA with the nonce of RFC 6979, which OpenSSL 3.0 lacks. */
#pragma once

#include <openssl/ec.h>

/* `hash` makes the nonce. `size` and the order are of at most PC_EC_SCALAR_MAX bytes. */
ECDSA_SIG *pc_sign_deterministically(const EC_GROUP *group, const BIGNUM *scalar,
                                     const EVP_MD *hash, const unsigned char *digest, size_t size);
