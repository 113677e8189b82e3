/* The tables of algorithms that the provider offers. */
#pragma once

#include <openssl/core.h>

/* The operations have names of our own, so that no other key's operation is ever sent here. */
#define PC_SIGNATURE_NAME         "PRIVCALL-SIGNATURE"
#define PC_MESSAGE_SIGNATURE_NAME "PRIVCALL-MESSAGE-SIGNATURE"
#define PC_SM2_SIGNATURE_NAME     "PRIVCALL-SM2-SIGNATURE"
#define PC_CIPHER_NAME            "PRIVCALL-CIPHER"
#define PC_EXCHANGE_NAME          "PRIVCALL-EXCHANGE"
#define PC_KEM_NAME               "PRIVCALL-KEM"

extern const OSSL_ALGORITHM pc_ciphers[], pc_exchanges[], pc_kems[];

/*
 * OpenSSL wants a key manager, a decoder and an encoder under the names of each key type. `each`
 * takes what follows PC_KEY_ in enum pc_key_type, and the names. The types that came with
 * OpenSSL 3.5 stand first, here and in each table, so that an older OpenSSL can be given the rest
 * alone.
 */
#define PC_NEWER_KEY_TYPE_COUNT 18
/* clang-format off */
#define PC_EACH_KEY_TYPE(each)                     \
    each(ML_DSA_44, "ML-DSA-44")                   \
    each(ML_DSA_65, "ML-DSA-65")                   \
    each(ML_DSA_87, "ML-DSA-87")                   \
    each(ML_KEM_512, "ML-KEM-512")                 \
    each(ML_KEM_768, "ML-KEM-768")                 \
    each(ML_KEM_1024, "ML-KEM-1024")               \
    each(SLH_DSA_SHA2_128S, "SLH-DSA-SHA2-128s")   \
    each(SLH_DSA_SHA2_128F, "SLH-DSA-SHA2-128f")   \
    each(SLH_DSA_SHA2_192S, "SLH-DSA-SHA2-192s")   \
    each(SLH_DSA_SHA2_192F, "SLH-DSA-SHA2-192f")   \
    each(SLH_DSA_SHA2_256S, "SLH-DSA-SHA2-256s")   \
    each(SLH_DSA_SHA2_256F, "SLH-DSA-SHA2-256f")   \
    each(SLH_DSA_SHAKE_128S, "SLH-DSA-SHAKE-128s") \
    each(SLH_DSA_SHAKE_128F, "SLH-DSA-SHAKE-128f") \
    each(SLH_DSA_SHAKE_192S, "SLH-DSA-SHAKE-192s") \
    each(SLH_DSA_SHAKE_192F, "SLH-DSA-SHAKE-192f") \
    each(SLH_DSA_SHAKE_256S, "SLH-DSA-SHAKE-256s") \
    each(SLH_DSA_SHAKE_256F, "SLH-DSA-SHAKE-256f") \
    each(RSA, "RSA:rsaEncryption")                 \
    each(EC, "EC:id-ecPublicKey")                  \
    each(ED25519, "ED25519")                       \
    each(ED448, "ED448")                           \
    each(RSA_PSS, "RSA-PSS")                       \
    each(X25519, "X25519")                         \
    each(X448, "X448")                             \
    each(SM2, "SM2")
/* clang-format on */

extern const OSSL_ALGORITHM pc_key_managers[], pc_decoders[], pc_encoders[];
