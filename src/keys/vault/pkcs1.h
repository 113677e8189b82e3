/* PKCS#1 v1.5 decryption with implicit rejection, which OpenSSL 3.0 lacks. */
#pragma once

#include "keys/vault/request.h"

#include <openssl/evp.h>

/*
 * Takes the message out of `block`, the raw decryption of the request's input. Bad padding gives a
 * synthetic message instead, in the same time, and the same one every time. Fails only for lack of
 * memory.
 */
bool pc_pkcs1_unpad(const EVP_PKEY *key, const struct pc_key_request *request,
                    struct pc_answer *block, struct pc_answer *answer);
