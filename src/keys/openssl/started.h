/*
 * libssl starts two signatures in each handshake, and a start costs ten times as much as a copy. So
 * a key keeps a freshly started operation for each digest, which is only ever copied. A copy
 * borrows its origin's plain context until it has to change it. Even then the origin must outlive
 * it, since a copy of OpenSSL 3.0's ECDSA context points into the first.
 */
#pragma once

#include "keys/openssl/operation.h"

/* Makes `operation` a copy of the one that was kept, or gives false. */
bool pc_started_copy(struct pc_operation *operation, const struct pc_keydata *keydata,
                     const char *digest_name);
/* A failure costs only time. */
void pc_started_keep(struct pc_operation *operation, struct pc_keydata *keydata,
                     const char *digest_name);
/* Call this when the public half changes, or the keydata is freed. */
void pc_started_drop(struct pc_keydata *keydata);
