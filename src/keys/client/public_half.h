/* Makes a key's public half, as an ordinary key of some other provider. */
#ifndef PC_KEYS_CLIENT_PUBLIC_HALF_H
#define PC_KEYS_CLIENT_PUBLIC_HALF_H

#include "keys/report.h"

#include <openssl/evp.h>

/* Both give NULL if OpenSSL refuses the key. */
EVP_PKEY *pc_public_half_from_params(OSSL_LIB_CTX *library, enum pc_key_type type, int selection,
                                     const OSSL_PARAM params[]);
EVP_PKEY *pc_public_half_from_report(OSSL_LIB_CTX *library, const struct pc_key_report *report);

/* As EVP_PKEY_export, but a key made from the parameters is encoded as this one is. */
int pc_public_half_export(const EVP_PKEY *public_half, int selection, OSSL_CALLBACK *take,
                          void *argument);

#endif
