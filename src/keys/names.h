/* OpenSSL's names for the protocol's values, which the vault and the provider both need. */
#pragma once

#include "keys/protocol.h"

#include <openssl/core_names.h>

/* Parameters that came after OpenSSL 3.0. */
#define PC_PARAM_NONCE_TYPE         "nonce-type"
#define PC_PARAM_INSTANCE           "instance"
#define PC_PARAM_CONTEXT_STRING     "context-string"
#define PC_PARAM_IMPLICIT_REJECTION "implicit-rejection"
#define PC_PARAM_IKME               "ikme"
#define PC_PARAM_DETERMINISTIC      "deterministic"
#define PC_PARAM_SEED               "seed"
#define PC_PARAM_TLS_VERSION        "tls-version"

/* clang-format off */
static const char *const pc_key_type_names[PC_KEY_TYPE_COUNT] = {
    "RSA", "EC", "ED25519", "ED448", "RSA-PSS", "X25519", "X448",
    "ML-DSA-44", "ML-DSA-65", "ML-DSA-87", "ML-KEM-512", "ML-KEM-768", "ML-KEM-1024",
    "SLH-DSA-SHA2-128s", "SLH-DSA-SHA2-128f", "SLH-DSA-SHA2-192s", "SLH-DSA-SHA2-192f",
    "SLH-DSA-SHA2-256s", "SLH-DSA-SHA2-256f", "SLH-DSA-SHAKE-128s", "SLH-DSA-SHAKE-128f",
    "SLH-DSA-SHAKE-192s", "SLH-DSA-SHAKE-192f", "SLH-DSA-SHAKE-256s", "SLH-DSA-SHAKE-256f",
    "SM2",
};
/* clang-format on */

static const char *const pc_key_word_names[PC_WORD_COUNT] = {
    [PC_WORD_CURVE] = OSSL_PKEY_PARAM_GROUP_NAME,
    [PC_WORD_CURVE_ENCODING] = OSSL_PKEY_PARAM_EC_ENCODING,
    [PC_WORD_POINT_FORMAT] = OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
    [PC_WORD_PSS_DIGEST] = OSSL_PKEY_PARAM_RSA_DIGEST,
    [PC_WORD_PSS_MASK_DIGEST] = OSSL_PKEY_PARAM_RSA_MGF1_DIGEST,
};

static const char *const pc_key_number_names[PC_NUMBER_COUNT] = {
    [PC_NUMBER_INCLUDES_POINT] = OSSL_PKEY_PARAM_EC_INCLUDE_PUBLIC,
    [PC_NUMBER_HAS_EXPLICIT_CURVE] = OSSL_PKEY_PARAM_EC_DECODED_FROM_EXPLICIT_PARAMS,
    [PC_NUMBER_PSS_SALT_LENGTH] = OSSL_PKEY_PARAM_RSA_PSS_SALTLEN,
};
