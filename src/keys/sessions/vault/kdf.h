/*
 * HKDF and TLS 1.2's PRF, over libcrypto's SHA-256 and SHA-384. Its own spend ten times as long on
 * looking things up as on hashing, which is more than a handshake can spare. A digest is named by
 * its size, and these give false for another.
 */
#pragma once

#include <privcall/vault.h>

/* The next secret of TLS 1.3's schedule. `previous` is empty, or as long as the digest. */
bool pc_tls13_extract(size_t digest_size, privcall_in previous, privcall_in input,
                      unsigned char *out);
/* The secret is as long as the digest. */
bool pc_hkdf_expand_label(privcall_in secret, privcall_in label, privcall_in context,
                          unsigned char *out, size_t size);
bool pc_tls12_prf(size_t digest_size, privcall_in secret, privcall_in seed, unsigned char *out,
                  size_t size);
