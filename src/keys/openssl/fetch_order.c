#include "keys/openssl/fetch_order.h"

#include "keys/scheme.h"

/* A program may really prefer our managers, and must not then lose its cache at each signature. */
#define MAX_VAIN_FLUSHES 8

bool pc_stand_last(struct pc_provider *provider)
{
    static _Thread_local bool is_fetching;

    if (provider->stands_last || is_fetching)
        return provider->stands_last;
    is_fetching = true;
    ERR_set_mark();
    EVP_KEYMGMT *other = EVP_KEYMGMT_fetch(provider->library, "RSA", PC_OTHER_PROVIDERS);
    ERR_pop_to_mark();
    is_fetching = false;
    if (other != NULL)
        provider->stands_last = true;
    EVP_KEYMGMT_free(other);
    return provider->stands_last;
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

/* OpenSSL has no function for this, but does it whenever a provider comes or goes. */
static void flush_cache(const struct pc_libcrypto *theirs)
{
    OSSL_PROVIDER *empty = theirs->OSSL_PROVIDER_try_load(theirs->library, "null", true);

    if (empty != NULL)
        theirs->OSSL_PROVIDER_unload(empty);
}

void pc_stand_last_in_cache(struct pc_provider *provider, enum pc_key_type type)
{
    const struct pc_libcrypto *theirs = &provider->libcrypto;

    if (!theirs->is_found || provider->vain_flushes >= MAX_VAIN_FLUSHES)
        return;
    theirs->ERR_set_mark();
    if (is_fetched_by_name(provider, type)) {
        flush_cache(theirs);
        provider->vain_flushes =
            is_fetched_by_name(provider, type) ? provider->vain_flushes + 1 : 0;
    }
    theirs->ERR_pop_to_mark();
}
