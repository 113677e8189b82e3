/* What a program does with the provider, through OpenSSL's interface alone. */
#pragma once

#include "keys/samples.h"

#include <openssl/provider.h>

struct linked {
    struct sample sample;
    EVP_PKEY *key;
};

OSSL_PROVIDER *activate(OSSL_LIB_CTX *library, const char *name);
/* Activates both providers in the default context. */
void start_providers(void);

/* NULL on failure, with the cause in the error queue. */
EVP_PKEY *read_link(OSSL_LIB_CTX *library, const char *path);
struct linked make_linked(const char *kind);

/* A signature that is made must also be valid under the plain key. */
bool signs_in(OSSL_LIB_CTX *library, EVP_PKEY *key, EVP_PKEY *plain);
bool signs(const struct linked *linked);
/* Empties the error queue. */
void assert_error_says(const char *words);
