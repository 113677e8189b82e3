/*
 * Accessors such as EVP_PKEY_get0_RSA ask a key manager to export the whole key, and their callers
 * rarely survive a refusal. They should get the public half, while a real export must fail. The two
 * requests differ only in their callback, so we find out which one the accessor passes by calling
 * it on an empty key, the probe.
 */
#pragma once

#include "keys/openssl/keydata.h"

/* Gives false if it cannot tell. */
bool pc_is_legacy_accessor(const struct pc_keydata *keydata, OSSL_CALLBACK *callback);

/* While this thread probes, an import must succeed, and an export must store its callback here. */
extern _Thread_local OSSL_CALLBACK **pc_legacy_probe;
