/* Tells a legacy accessor from a real export, by calling one on an empty key. */
#include "keys/openssl/legacy.h"

#include "keys/names.h"

_Thread_local OSSL_CALLBACK **pc_legacy_probe;

bool pc_is_legacy_accessor(const struct pc_keydata *keydata, OSSL_CALLBACK *callback)
{
    const struct pc_libcrypto *theirs = &keydata->provider->libcrypto;
    const void *(*accessor)(const EVP_PKEY *) =
        keydata->type == PC_KEY_EC ? theirs->get_ec_key : theirs->get_rsa;
    OSSL_PARAM nothing[] = {OSSL_PARAM_END};
    OSSL_CALLBACK *passed = NULL;
    EVP_PKEY *probe = NULL;

    if (!theirs->is_found || accessor == NULL)
        return false;
    theirs->ERR_set_mark();
    EVP_PKEY_CTX *context = theirs->EVP_PKEY_CTX_new_from_name(
        theirs->library, pc_key_type_names[keydata->type], "provider=privcall");
    pc_legacy_probe = &passed;
    if (context != NULL && theirs->EVP_PKEY_fromdata_init(context) > 0 &&
        theirs->EVP_PKEY_fromdata(context, &probe, EVP_PKEY_PUBLIC_KEY, nothing) > 0)
        (void)accessor(probe);
    pc_legacy_probe = NULL;
    theirs->EVP_PKEY_free(probe);
    theirs->EVP_PKEY_CTX_free(context);
    theirs->ERR_pop_to_mark();
    return callback == passed;
}
