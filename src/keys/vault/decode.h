/* Turns DER into a key of a supported kind, and describes its public half. */
#pragma once

#include "keys/vault/key_file.h"

#include <openssl/evp.h>

bool pc_decode_start(void);
/* NULL unless `der` is a private key. */
EVP_PKEY *pc_decode(const unsigned char *der, size_t size);
/* PC_KEY_TYPE_COUNT for a type that is not supported. */
enum pc_key_type pc_type_of(const EVP_PKEY *key);
/* Fills `report`, or says why the key is refused. `key` is what pc_decode made of `der`. */
enum pc_reason pc_describe(const struct pc_der *der, const EVP_PKEY *key,
                           struct pc_key_report *report);
