/*
 * Our key managers must be called RSA, EC and so on, and a fetch by name gives the one that OpenSSL
 * fetched first. If that were ours, no key could be generated and TLS would lose its curves.
 */
#pragma once

#include "keys/openssl/provider.h"

/* Fetches the other providers' managers. Until this gives true, ours must stay hidden. */
bool pc_fetch_others_first(struct pc_provider *provider);

/*
 * An operation on a linked key makes OpenSSL cache our manager, and the oldest entry in that cache
 * answers any later fetch by name. This sees to it that another provider's entry is older.
 */
void pc_cache_others_first(struct pc_provider *provider, enum pc_key_type type);
