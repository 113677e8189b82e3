/*
 * ECDSA and ECDH, straight from the private scalar. Nothing is decoded and nothing of the key is
 * kept, so a call costs the same with one key as with ten thousand.
 */
#pragma once

#include "keys/vault/request.h"

#include <openssl/evp.h>

/* The first byte of an unsealed key tells its kind. No DER starts with this. See set_scalar(). */
#define PC_EC_MARK       1
#define PC_EC_SCALAR_MAX 66

/* What is sealed of an EC key. */
struct pc_ec_key {
    uint8_t mark;
    uint8_t scalar[PC_EC_SCALAR_MAX]; /* big-endian, and as long as the curve's order */
    int32_t curve;
};

enum pc_reason pc_ec_pack(const EVP_PKEY *key, struct pc_ec_key *packed);
enum pc_reason pc_ec_operate(const struct pc_ec_key *key, const struct pc_key_request *request,
                             struct pc_answer *answer);
