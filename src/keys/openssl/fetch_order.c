/* Keeps other providers' key managers ahead of ours in OpenSSL's store and in its cache. */
#include "keys/openssl/fetch_order.h"

#include "keys/names.h"
#include "keys/openssl/public_half.h"

/* A program may really prefer our managers, and must not then lose its cache at each signature. */
#define MAX_FAILED_FLUSHES 8

bool pc_fetch_others_first(struct pc_provider *provider)
{
    static _Thread_local bool is_fetching;

    if (provider->has_fetched_others || is_fetching)
        return provider->has_fetched_others;
    is_fetching = true;
    ERR_set_mark();
    EVP_KEYMGMT *other = EVP_KEYMGMT_fetch(provider->library, "RSA", PC_OTHER_PROVIDERS);
    ERR_pop_to_mark();
    is_fetching = false;
    if (other != NULL)
        provider->has_fetched_others = true;
    EVP_KEYMGMT_free(other);
    return provider->has_fetched_others;
}

/* If the cache has no entry for the type, this fetch makes the right one. */
static bool is_fetched_by_name(const struct pc_provider *provider, enum pc_key_type type)
{
    const struct pc_libcrypto *theirs = &provider->libcrypto;
    EVP_KEYMGMT *found = theirs->EVP_KEYMGMT_fetch(theirs->library, pc_key_type_names[type], NULL);
    bool is_ours =
        found != NULL && (const void *)theirs->EVP_KEYMGMT_get0_provider(found) == provider->handle;

    theirs->EVP_KEYMGMT_free(found);
    return is_ours;
}

/* OpenSSL has no function for this, but does it whenever a provider is loaded or unloaded. */
static void flush_cache(const struct pc_libcrypto *theirs)
{
    OSSL_PROVIDER *empty = theirs->OSSL_PROVIDER_try_load(theirs->library, "null", true);

    if (empty != NULL)
        theirs->OSSL_PROVIDER_unload(empty);
}

void pc_cache_others_first(struct pc_provider *provider, enum pc_key_type type)
{
    const struct pc_libcrypto *theirs = &provider->libcrypto;

    if (!theirs->is_found || provider->failed_flushes >= MAX_FAILED_FLUSHES)
        return;
    theirs->ERR_set_mark();
    if (is_fetched_by_name(provider, type)) {
        flush_cache(theirs);
        provider->failed_flushes =
            is_fetched_by_name(provider, type) ? provider->failed_flushes + 1 : 0;
    }
    theirs->ERR_pop_to_mark();
}
