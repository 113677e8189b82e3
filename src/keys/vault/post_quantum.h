/* ML-DSA, SLH-DSA and ML-KEM. A vault has such keys only if its libcrypto is 3.5 or later. */
#pragma once

#include "keys/vault/request.h"

#include <openssl/evp.h>

enum pc_reason pc_post_quantum_sign(EVP_PKEY *key, const struct pc_key_request *request,
                                    struct pc_answer *answer);
enum pc_reason pc_ml_kem_decapsulate(EVP_PKEY *key, privcall_in ciphertext,
                                     struct pc_answer *answer);
