/* The key managers, which answer OpenSSL's questions about a key from its public half. */
#include "base/macros.h"
#include "keys/names.h"
#include "keys/openssl/started.h"

#include <stdlib.h>
#include <string.h>

/* While this thread probes, an import succeeds, and an export stores its callback here. */
static _Thread_local OSSL_CALLBACK **legacy_probe;

static bool includes_either_half(int selection)
{
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0;
}

static bool is_given(const OSSL_PARAM params[], const char *name)
{
    return OSSL_PARAM_locate_const(params, name) != NULL;
}

static struct pc_keydata *new_keydata(struct pc_provider *provider, enum pc_key_type type)
{
    struct pc_keydata *keydata = malloc(sizeof *keydata);

    if (keydata != NULL)
        *keydata = (struct pc_keydata){.provider = provider, .type = type};
    return keydata;
}

/* These were made from the public half. */
static void drop_copies(struct pc_keydata *keydata)
{
    pc_started_drop(keydata);
    pc_plain_key_drop(keydata);
}

static void free_keydata(void *data)
{
    struct pc_keydata *keydata = data;

    if (keydata == NULL)
        return;
    drop_copies(keydata);
    pc_key_pair_release(keydata->key);
    EVP_PKEY_free(keydata->reencoded);
    free(keydata);
}

/* The keydata must have no private half. This takes over `public_half`, which may be NULL. */
static bool replace_key(struct pc_keydata *keydata, EVP_PKEY *public_half)
{
    struct pc_key_pair *key = pc_key_pair_create(keydata->type, public_half);

    if (key == NULL)
        return false;
    drop_copies(keydata);
    pc_key_pair_release(keydata->key);
    keydata->key = key;
    return true;
}

static EVP_PKEY *copy_params(const EVP_PKEY *key)
{
    EVP_PKEY *copy = EVP_PKEY_new();

    if (copy != NULL && EVP_PKEY_copy_parameters(copy, key))
        return copy;
    EVP_PKEY_free(copy);
    return NULL;
}

static bool copy_key(struct pc_keydata *copy, const struct pc_keydata *keydata, int selection)
{
    EVP_PKEY *public_half = pc_keydata_public_half(keydata);

    copy->has_only_params = keydata->has_only_params || !includes_either_half(selection);
    if (!includes_either_half(selection))
        return replace_key(copy, copy_params(public_half));
    if (!pc_includes_private(selection))
        return replace_key(copy, EVP_PKEY_dup(public_half));
    copy->key = pc_key_pair_share(keydata->key);
    copy->reencoded = keydata->reencoded != NULL ? EVP_PKEY_dup(keydata->reencoded) : NULL;
    return keydata->reencoded == NULL || copy->reencoded != NULL;
}

static void *duplicate(const void *data, int selection)
{
    const struct pc_keydata *keydata = data;
    struct pc_keydata *copy = new_keydata(keydata->provider, keydata->type);

    if (copy == NULL || keydata->key == NULL || copy_key(copy, keydata, selection))
        return copy;
    free_keydata(copy);
    return NULL;
}

static void *load(const void *reference, size_t size)
{
    return size == sizeof(struct pc_keydata) ? duplicate(reference, EVP_PKEY_KEYPAIR) : NULL;
}

static int has(const void *data, int selection)
{
    const struct pc_keydata *keydata = data;

    if (pc_includes_private(selection))
        return pc_keydata_is_private(keydata);
    return pc_keydata_public_half(keydata) != NULL &&
           !(keydata->has_only_params && includes_either_half(selection));
}

static int match(const void *left_data, const void *right_data, int selection)
{
    const EVP_PKEY *left = pc_keydata_public_half(left_data);
    const EVP_PKEY *right = pc_keydata_public_half(right_data);

    if (left == NULL || right == NULL)
        return 0;
    if (includes_either_half(selection))
        return EVP_PKEY_eq(left, right) == 1;
    return EVP_PKEY_parameters_eq(left, right) == 1;
}

static bool check_public_half(const struct pc_keydata *keydata, int selection, bool is_quick)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(
        keydata->provider->library, pc_keydata_public_half(keydata), PC_OTHER_PROVIDERS);
    bool is_valid = context != NULL;

    if (is_valid && (selection & OSSL_KEYMGMT_SELECT_ALL_PARAMETERS) != 0)
        is_valid = (is_quick ? EVP_PKEY_param_check_quick : EVP_PKEY_param_check)(context) > 0;
    if (is_valid && includes_either_half(selection))
        is_valid = (is_quick ? EVP_PKEY_public_check_quick : EVP_PKEY_public_check)(context) > 0;
    EVP_PKEY_CTX_free(context);
    return is_valid;
}

static int validate(const void *data, int selection, int thoroughness)
{
    const struct pc_keydata *keydata = data;
    struct pc_failure failure;

    if (!has(keydata, selection) ||
        !check_public_half(keydata, selection, thoroughness == OSSL_KEYMGMT_VALIDATE_QUICK_CHECK))
        return 0;
    return !pc_includes_private(selection) ||
           pc_key_pair_check(keydata->provider->library, keydata->key, &failure) == 0 ||
           pc_raise(keydata->provider, &failure);
}

/* OpenSSL imports a certificate's key or a peer's. Of a key pair, only the public half is taken. */
static int import(void *data, int selection, const OSSL_PARAM params[])
{
    struct pc_keydata *keydata = data;
    bool has_public =
        is_given(params, OSSL_PKEY_PARAM_PUB_KEY) || is_given(params, OSSL_PKEY_PARAM_RSA_N);
    bool can_be_peer = keydata->type == PC_KEY_EC || pc_key_only_derives(keydata->type);

    if (legacy_probe != NULL)
        return 1;
    if (pc_keydata_is_private(keydata) || is_given(params, OSSL_PKEY_PARAM_RSA_D) ||
        (is_given(params, OSSL_PKEY_PARAM_PRIV_KEY) && !(can_be_peer && has_public)))
        return pc_raise_reason(keydata->provider, PC_KEY_BAD_SCHEME, "importing a private key");
    selection &= ~OSSL_KEYMGMT_SELECT_PRIVATE_KEY;
    if (!replace_key(keydata, pc_public_half_from_params(keydata->provider->library, keydata->type,
                                                         selection, params)))
        return 0;
    keydata->has_only_params = !has_public || !includes_either_half(selection);
    return 1;
}

/*
 * EVP_PKEY_parameters_eq asks for these. Another provider compares RSA keys by their exponents,
 * but takes none in as a parameter, so it would call two equal keys different.
 */
static int export_no_params(const struct pc_keydata *keydata, OSSL_CALLBACK *callback,
                            void *argument)
{
    if (pc_key_is_rsa(keydata->type))
        return pc_raise_reason(keydata->provider, PC_KEY_BAD_SCHEME,
                               "RSA has no domain parameters");
    return callback(&(OSSL_PARAM)OSSL_PARAM_END, argument);
}

/*
 * Accessors such as EVP_PKEY_get0_RSA ask a key manager to export the whole key, and their callers
 * rarely survive a refusal. They should get the public half, while a real export must fail. The two
 * requests differ only in their callback, so we find out which one the accessor passes by calling
 * it on an empty key, the probe. This gives false if it cannot tell.
 */
static bool is_legacy_accessor(const struct pc_keydata *keydata, OSSL_CALLBACK *callback)
{
    const struct pc_libcrypto *theirs = &keydata->provider->libcrypto;
    const void *(*accessor)(const EVP_PKEY *) =
        pc_key_has_curve(keydata->type) ? theirs->get_ec_key : theirs->get_rsa;
    OSSL_PARAM nothing[] = {OSSL_PARAM_END};
    OSSL_CALLBACK *passed = NULL;
    EVP_PKEY *probe = NULL;

    if (!theirs->is_found || accessor == NULL)
        return false;
    theirs->ERR_set_mark();
    EVP_PKEY_CTX *context = theirs->EVP_PKEY_CTX_new_from_name(
        theirs->library, pc_key_type_names[keydata->type], "provider=privcall");
    legacy_probe = &passed;
    if (context != NULL && theirs->EVP_PKEY_fromdata_init(context) > 0 &&
        theirs->EVP_PKEY_fromdata(context, &probe, EVP_PKEY_PUBLIC_KEY, nothing) > 0)
        (void)accessor(probe);
    legacy_probe = NULL;
    theirs->EVP_PKEY_free(probe);
    theirs->EVP_PKEY_CTX_free(context);
    theirs->ERR_pop_to_mark();
    return callback == passed;
}

/* Refusing the private half also keeps OpenSSL from moving the key to another provider. */
static int export(void *data, int selection, OSSL_CALLBACK *callback, void *argument)
{
    const struct pc_keydata *keydata = data;

    if (legacy_probe != NULL)
        *legacy_probe = callback;
    if (keydata->key == NULL)
        return 0;
    if (selection == OSSL_KEYMGMT_SELECT_DOMAIN_PARAMETERS && !pc_key_has_curve(keydata->type))
        return export_no_params(keydata, callback, argument);
    if (pc_includes_private(selection) && pc_keydata_is_private(keydata) &&
        !is_legacy_accessor(keydata, callback))
        return pc_raise_reason(keydata->provider, PC_KEY_NOT_EXPORTABLE, NULL);
    return pc_public_half_export(pc_keydata_public_half(keydata), selection, callback, argument);
}

static bool names_private_part(enum pc_key_type type, const char *name)
{
    static const char *const numbered[] = {OSSL_PKEY_PARAM_RSA_FACTOR, OSSL_PKEY_PARAM_RSA_EXPONENT,
                                           OSSL_PKEY_PARAM_RSA_COEFFICIENT};

    for (size_t i = 0; i < PC_COUNT(numbered); i++)
        if (strncmp(name, numbered[i], strlen(numbered[i])) == 0)
            return true;
    if (strcmp(name, PC_PARAM_SEED) == 0)
        return pc_key_is_post_quantum(type); /* a curve's seed is public */
    return strcmp(name, OSSL_PKEY_PARAM_PRIV_KEY) == 0 || strcmp(name, OSSL_PKEY_PARAM_RSA_D) == 0;
}

static int get_params(void *data, OSSL_PARAM params[])
{
    const struct pc_keydata *keydata = data;

    for (const OSSL_PARAM *param = params; param != NULL && param->key != NULL; param++)
        if (pc_keydata_is_private(keydata) && names_private_part(keydata->type, param->key))
            return pc_raise_reason(keydata->provider, PC_KEY_NOT_EXPORTABLE, param->key);
    return keydata->key != NULL && EVP_PKEY_get_params(pc_keydata_public_half(keydata), params);
}

/* Works on a copy, since duplicates share the key. */
static int set_params(void *data, const OSSL_PARAM params[])
{
    struct pc_keydata *keydata = data;
    bool sets_public = is_given(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);

    if (keydata->key == NULL)
        return 0;
    if (sets_public && pc_keydata_is_private(keydata))
        return pc_raise_reason(keydata->provider, PC_KEY_BAD_SCHEME, "replacing its public half");
    EVP_PKEY *copy = EVP_PKEY_dup(pc_keydata_public_half(keydata));
    if (copy == NULL || !EVP_PKEY_set_params(copy, (OSSL_PARAM *)params)) {
        EVP_PKEY_free(copy);
        return 0;
    }
    if (pc_keydata_is_private(keydata)) {
        drop_copies(keydata);
        EVP_PKEY_free(keydata->reencoded);
        keydata->reencoded = copy;
        return 1;
    }
    if (!replace_key(keydata, copy))
        return 0;
    if (sets_public)
        keydata->has_only_params = false;
    return 1;
}

/* The lists are constants of the other provider, so they outlast the reference to its manager. */
static const OSSL_PARAM *list_params(const struct pc_provider *provider, enum pc_key_type type,
                                     const OSSL_PARAM *(*list)(const EVP_KEYMGMT *))
{
    EVP_KEYMGMT *other =
        EVP_KEYMGMT_fetch(provider->library, pc_key_type_names[type], PC_OTHER_PROVIDERS);
    const OSSL_PARAM *params = other != NULL ? list(other) : NULL;

    EVP_KEYMGMT_free(other);
    return params;
}

static const OSSL_PARAM *public_parts(int selection)
{
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, NULL, 0),
        OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, NULL, 0),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
        OSSL_PARAM_END,
    };

    (void)selection;
    return params;
}

/* OpenSSL asks a key's own manager for a new key like it. Without these, it gives no cause. */
static void *refuse_to_generate(void *provider, int selection, const OSSL_PARAM params[])
{
    (void)selection, (void)params;
    pc_raise_reason(provider, PC_KEY_BAD_SCHEME, "generating a key; name the key's type instead");
    return NULL;
}

static void *generate(void *context, OSSL_CALLBACK *progress, void *argument)
{
    (void)context, (void)progress, (void)argument;
    return NULL;
}

#define KEY_MANAGER(type, names)                                                                   \
    static void *new_##type(void *provider)                                                        \
    {                                                                                              \
        return new_keydata(provider, PC_KEY_##type);                                               \
    }                                                                                              \
    static const OSSL_PARAM *gettable_##type(void *provider)                                       \
    {                                                                                              \
        return list_params(provider, PC_KEY_##type, EVP_KEYMGMT_gettable_params);                  \
    }                                                                                              \
    static const OSSL_PARAM *settable_##type(void *provider)                                       \
    {                                                                                              \
        return list_params(provider, PC_KEY_##type, EVP_KEYMGMT_settable_params);                  \
    }                                                                                              \
    static const char *operation_name_##type(int operation)                                        \
    {                                                                                              \
        return pc_operation_name(PC_KEY_##type, operation);                                        \
    }                                                                                              \
    static const OSSL_DISPATCH manager_##type[] = {                                                \
        PC_FUNCTION(KEYMGMT_NEW, new_##type),                                                      \
        PC_FUNCTION(KEYMGMT_FREE, free_keydata),                                                   \
        PC_FUNCTION(KEYMGMT_LOAD, load),                                                           \
        PC_FUNCTION(KEYMGMT_DUP, duplicate),                                                       \
        PC_FUNCTION(KEYMGMT_HAS, has),                                                             \
        PC_FUNCTION(KEYMGMT_MATCH, match),                                                         \
        PC_FUNCTION(KEYMGMT_VALIDATE, validate),                                                   \
        PC_FUNCTION(KEYMGMT_IMPORT, import),                                                       \
        PC_FUNCTION(KEYMGMT_IMPORT_TYPES, public_parts),                                           \
        PC_FUNCTION(KEYMGMT_EXPORT, export),                                                       \
        PC_FUNCTION(KEYMGMT_EXPORT_TYPES, public_parts),                                           \
        PC_FUNCTION(KEYMGMT_GET_PARAMS, get_params),                                               \
        PC_FUNCTION(KEYMGMT_GETTABLE_PARAMS, gettable_##type),                                     \
        PC_FUNCTION(KEYMGMT_SET_PARAMS, set_params),                                               \
        PC_FUNCTION(KEYMGMT_SETTABLE_PARAMS, settable_##type),                                     \
        PC_FUNCTION(KEYMGMT_GEN_INIT, refuse_to_generate),                                         \
        PC_FUNCTION(KEYMGMT_GEN, generate),                                                        \
        PC_FUNCTION(KEYMGMT_GEN_CLEANUP, free),                                                    \
        PC_FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, operation_name_##type),                          \
        {0},                                                                                       \
    };
PC_EACH_KEY_TYPE(KEY_MANAGER)

#define ALGORITHM(type, names) {names, "provider=privcall", manager_##type, "key in a vault"},

const OSSL_ALGORITHM pc_key_managers[] = {PC_EACH_KEY_TYPE(ALGORITHM){0}};
