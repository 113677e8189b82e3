/* What the key vault tells of a key file. The layout is the same on x86-64 and i386. */
#ifndef PC_KEYS_REPORT_H
#define PC_KEYS_REPORT_H

#include "keys/protocol.h"

#include <openssl/core_names.h>

/* The parameters that say how an EC key is encoded, and what an RSA-PSS key is restricted to. */
#define PC_REPORT_WORDS   5
#define PC_REPORT_NUMBERS 3
static const char *const pc_report_word_names[PC_REPORT_WORDS] = {
    OSSL_PKEY_PARAM_GROUP_NAME,
    OSSL_PKEY_PARAM_EC_ENCODING,
    OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
    OSSL_PKEY_PARAM_RSA_DIGEST,
    OSSL_PKEY_PARAM_RSA_MGF1_DIGEST,
};
static const char *const pc_report_number_names[PC_REPORT_NUMBERS] = {
    OSSL_PKEY_PARAM_EC_INCLUDE_PUBLIC,
    OSSL_PKEY_PARAM_EC_DECODED_FROM_EXPLICIT_PARAMS,
    OSSL_PKEY_PARAM_RSA_PSS_SALTLEN,
};

/* All that the program learns of a key file. No text in it comes from the file. */
struct pc_key_report {
    uint32_t type;
    uint32_t has_certificate;
    uint32_t public_size;
    uint32_t exponent_size;
    uint32_t has_seed;                      /* explicit EC parameters may leave theirs out */
    int32_t numbers[PC_REPORT_NUMBERS];     /* negative if the key has no such parameter */
    char words[PC_REPORT_WORDS][32];        /* empty likewise */
    char name[64];                          /* what was refused */
    uint8_t public_value[PC_RSA_MAX_BYTES]; /* a big-endian modulus, or an encoded point */
    uint8_t exponent[PC_RSA_MAX_BYTES];
};

#endif
