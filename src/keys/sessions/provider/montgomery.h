/*
 * Keys and exchanges under the standard names X25519 and X448. A client that stops at TLS 1.2 lists
 * its groups only if one of them has such a name, or is EC, which the program has far more keys of.
 */
#pragma once

#include "keys/sessions/provider/groups.h"

#define PC_MONTGOMERY_COUNT 2

/* Adds them to the end of `managers`, as pc_overlay_list() does. */
const OSSL_ALGORITHM *pc_montgomery_add_managers(struct pc_sessions *provider,
                                                 OSSL_ALGORITHM *managers);

extern const OSSL_DISPATCH pc_montgomery_exchange[];
