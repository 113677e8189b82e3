/* Makes a key's public half, as an ordinary key of some other provider. */
#pragma once

#include "keys/client/key.h"

#include <openssl/evp.h>

#define PC_OTHER_PROVIDERS "provider!=privcall"

/* Both give NULL if OpenSSL refuses the key. */
EVP_PKEY *pc_public_half_from_params(OSSL_LIB_CTX *library, enum pc_key_type type, int selection,
                                     const OSSL_PARAM params[]);
EVP_PKEY *pc_public_half_from_description(OSSL_LIB_CTX *library,
                                          const struct pc_key_description *key);

/* As EVP_PKEY_export, but a key made from the parameters is encoded as this one is. */
int pc_public_half_export(const EVP_PKEY *public_half, int selection, OSSL_CALLBACK *callback,
                          void *argument);
