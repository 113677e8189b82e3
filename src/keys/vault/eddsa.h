/* EdDSA, in those of its variants that the vault's libcrypto has. */
#pragma once

#include "keys/vault/request.h"

#include <openssl/evp.h>

enum pc_reason pc_eddsa_sign(EVP_PKEY *key, enum pc_key_type type,
                             const struct pc_key_request *request, struct pc_answer *answer);
