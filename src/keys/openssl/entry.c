/* The provider's entry point. It opens no vault until a link file is read. */
#include "keys/client/key.h"
#include "keys/openssl/algorithms.h"
#include "keys/openssl/assumed_config.h"
#include "keys/openssl/fetch_order.h"
#include "keys/openssl/signature.h"

#include <openssl/core_names.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define OWN_NAME "privcall"

static const OSSL_ALGORITHM signatures[] = {
    {PC_SIGNATURE_NAME, "provider=privcall", pc_digest_signature_functions,
     "RSA or ECDSA by a key in a vault"},
    {PC_MESSAGE_SIGNATURE_NAME, "provider=privcall", pc_message_signature_functions,
     "EdDSA, ML-DSA or SLH-DSA by a key in a vault"},
    {PC_SM2_SIGNATURE_NAME, "provider=privcall", pc_sm2_signature_functions,
     "SM2 by a key in a vault"},
    {0},
};

static OSSL_ITEM reasons[PC_KEY_REASON_COUNT];

static void list_reasons(void)
{
    for (unsigned reason = 1; reason < PC_KEY_REASON_COUNT; reason++)
        reasons[reason - 1] = (OSSL_ITEM){reason, (void *)pc_reason_texts[reason]};
}

static const OSSL_ITEM *get_reason_strings(void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)context;
    pthread_once(&once, list_reasons);
    return reasons;
}

/*
 * `privcall enable` loads us under another name, so that a program can still load `privcall` with
 * settings of its own. That copy then does all the work.
 */
static bool gives_way(const struct pc_provider *provider)
{
    return provider->has_other_name && OSSL_PROVIDER_available(provider->library, OWN_NAME);
}

static const OSSL_ALGORITHM *query_operation(void *context, int operation, int *ask_again)
{
    const struct pc_provider *provider = context;
    /* A program would take a key manager for a sign that it can use such keys. */
    size_t first = provider->has_newer_key_types ? 0 : PC_NEWER_KEY_TYPE_COUNT;

    *ask_again = 0;
    if (gives_way(provider))
        return NULL;
    *ask_again = operation == OSSL_OP_KEYMGMT && !pc_fetch_others_first(context);
    switch (operation) {
    case OSSL_OP_KEYMGMT:
        return *ask_again ? NULL : pc_key_managers + first;
    case OSSL_OP_ENCODER:
        return pc_encoders + first;
    case OSSL_OP_DECODER:
        return pc_decoders + first;
    case OSSL_OP_SIGNATURE:
        return signatures;
    case OSSL_OP_ASYM_CIPHER:
        return pc_ciphers;
    case OSSL_OP_KEYEXCH:
        return pc_exchanges;
    case OSSL_OP_KEM:
        return pc_kems;
    default:
        return NULL;
    }
}

static const OSSL_PARAM *gettable_params(void *context)
{
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
        OSSL_PARAM_END,
    };

    (void)context;
    return params;
}

static int get_params(void *context, OSSL_PARAM params[])
{
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_NAME);
    OSSL_PARAM *version = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_VERSION);
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);

    (void)context;
    return (name == NULL || OSSL_PARAM_set_utf8_ptr(name, "privcall key vault")) &&
           (version == NULL || OSSL_PARAM_set_utf8_ptr(version, PC_VERSION)) &&
           (status == NULL || OSSL_PARAM_set_int(status, 1));
}

static void teardown(void *context)
{
    struct pc_provider *provider = context;

    /* Whoever else uses our libcrypto may have shut it down already. */
    if (!provider->libcrypto.is_ours && OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
        OSSL_LIB_CTX_free(provider->library);
    free(provider);
    pc_keys_release();
}

/*
 * The core's context is an OSSL_LIB_CTX of ours only if the program uses the very libcrypto that we
 * do. For a program with a copy of its own, a child context reaches that copy's providers, and the
 * program must activate us last. No encoder or decoder may run there: their BIOs are not ours.
 */
static bool choose_library(struct pc_provider *provider)
{
    if (provider->libcrypto.is_ours) {
        provider->library = provider->libcrypto.library;
        return true; /* NULL is the default context */
    }
    provider->has_fetched_others = true;
    /* At exit, our libcrypto must outlast the program's, which frees our keys and us. */
    if (OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL))
        provider->library = OSSL_LIB_CTX_new_child(provider->handle, provider->core);
    return provider->library != NULL;
}

/* Any value of `links` counts, so that a misspelled one lets no file link in. */
static bool read_parameters(struct pc_provider *provider)
{
    OSSL_FUNC_core_get_params_fn *get = PC_FIND(provider->core, CORE_GET_PARAMS, core_get_params);
    char *name = OWN_NAME;
    char *version = "";
    char *links = NULL;
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_PROV_NAME, &name, 0),
                           OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_CORE_VERSION, &version, 0),
                           OSSL_PARAM_utf8_ptr("links", &links, 0), OSSL_PARAM_END};

    if (get == NULL || !get(provider->handle, params))
        return false;
    provider->has_newer_key_types = strverscmp(version, "3.5") >= 0;
    provider->refuses_file_links = links != NULL;
    provider->has_other_name = links != NULL && strcmp(name, OWN_NAME) != 0;
    return true;
}

__attribute__((visibility("default"))) int OSSL_provider_init(const OSSL_CORE_HANDLE *handle,
                                                              const OSSL_DISPATCH *in,
                                                              const OSSL_DISPATCH **out,
                                                              void **provctx)
{
    static const OSSL_DISPATCH functions[] = {
        PC_FUNCTION(PROVIDER_TEARDOWN, teardown),
        PC_FUNCTION(PROVIDER_GETTABLE_PARAMS, gettable_params),
        PC_FUNCTION(PROVIDER_GET_PARAMS, get_params),
        PC_FUNCTION(PROVIDER_QUERY_OPERATION, query_operation),
        PC_FUNCTION(PROVIDER_GET_REASON_STRINGS, get_reason_strings),
        {0},
    };
    OSSL_FUNC_core_get_libctx_fn *get_library = PC_FIND(in, CORE_GET_LIBCTX, core_get_libctx);
    struct pc_provider *provider = get_library != NULL ? malloc(sizeof *provider) : NULL;

    if (provider == NULL)
        return 0;
    *provider = (struct pc_provider){
        .handle = handle,
        .core = in,
        .libcrypto = pc_libcrypto_find(in, (OSSL_LIB_CTX *)get_library(handle)),
        .read_line = PC_FIND(in, BIO_GETS, BIO_gets),
        .new_error = PC_FIND(in, CORE_NEW_ERROR, core_new_error),
        .set_error = PC_FIND(in, CORE_VSET_ERROR, core_vset_error),
    };
    if (provider->read_line == NULL || provider->new_error == NULL || provider->set_error == NULL ||
        !read_parameters(provider) || !pc_assumed_config_fits(provider) ||
        !choose_library(provider)) {
        free(provider);
        return 0;
    }
    pc_keys_hold();
    *out = functions;
    *provctx = provider;
    return 1;
}
