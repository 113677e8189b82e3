/* OpenSSL wants a key manager, a decoder and an encoder under the names of each key type. */
#ifndef PC_KEYS_OPENSSL_KEY_TYPES_H
#define PC_KEYS_OPENSSL_KEY_TYPES_H

/* `each` takes what follows PC_KEY_ in enum pc_key_type, and the names. */
/* clang-format off */
#define PC_EACH_KEY_TYPE(each)       \
    each(RSA, "RSA:rsaEncryption")   \
    each(EC, "EC:id-ecPublicKey")    \
    each(ED25519, "ED25519")         \
    each(ED448, "ED448")             \
    each(RSA_PSS, "RSA-PSS")         \
    each(X25519, "X25519")           \
    each(X448, "X448")
/* clang-format on */

#endif
