/* TLS13-KDF and TLS1-PRF. */
#pragma once

#include "keys/sessions/provider/provider.h"

const OSSL_ALGORITHM *pc_session_kdfs(struct pc_sessions *provider);

/*
 * A TLS 1.3 key has no room for a mark, but libssl gives it to a cipher as soon as it is derived.
 * So this says, once, whether `key` is the wrapped one that this thread derived last.
 */
bool pc_claim_derived_key(const unsigned char *key, size_t size);
