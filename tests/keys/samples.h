/* Keys that a test makes for itself, and so can check a vault's answers against. */
#pragma once

#include "support/harness.h"

#include <openssl/evp.h>

#define RSA_SIZE 256

struct sample {
    EVP_PKEY *plain;
    char path[256];
};

/* `kind` is "RSA", "ED25519" or a curve. The file is in the scratch folder, for its owner alone. */
struct sample make_sample(const char *kind);
