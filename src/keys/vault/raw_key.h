/*
 * What is sealed of a key on Curve25519 or Curve448. Decoding such a key from DER computes its
 * public half, which takes as long as several signatures.
 */
#pragma once

#include "keys/protocol.h"

#include <openssl/evp.h>

#define PC_RAW_MARK     2 /* neither DER nor a struct pc_ec_key starts with this */
#define PC_RAW_HALF_MAX 57

struct pc_raw_key {
    uint8_t mark;
    uint8_t type;
    uint8_t half_size;
    uint8_t private_half[PC_RAW_HALF_MAX];
    uint8_t public_half[PC_RAW_HALF_MAX];
};

enum pc_reason pc_raw_pack(const EVP_PKEY *key, enum pc_key_type type, struct pc_raw_key *packed);
/* NULL for lack of memory. */
EVP_PKEY *pc_raw_unpack(const struct pc_raw_key *packed);
