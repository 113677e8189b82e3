/* Linked keys as OpenSSL sees them. Every question goes to the public half. */
#include "keys/client/public_half.h"
#include "keys/provider/provider.h"

#include <openssl/core_names.h>
#include <stdlib.h>

static bool includes_private(int selection)
{
    return (selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) != 0;
}

/* Takes over the reference to `key`. */
static struct pc_key_slot *new_slot(struct pc_provider *provider, enum pc_key_type type,
                                    struct pc_key *key)
{
    struct pc_key_slot *slot = malloc(sizeof *slot);

    if (slot != NULL)
        *slot = (struct pc_key_slot){provider, type, key};
    else
        pc_key_release(key);
    return slot;
}

static void free_slot(void *data)
{
    struct pc_key_slot *slot = data;

    if (slot != NULL)
        pc_key_release(slot->key);
    free(slot);
}

static void *duplicate(const void *data, int selection)
{
    const struct pc_key_slot *slot = data;

    if (slot->key == NULL || includes_private(selection))
        return new_slot(slot->provider, slot->type, pc_key_share(slot->key));
    struct pc_key *key = pc_key_without_private_half(slot->key);
    return key != NULL ? new_slot(slot->provider, slot->type, key) : NULL;
}

static void *load(const void *reference, size_t size)
{
    return size == sizeof(struct pc_key_slot) ? duplicate(reference, EVP_PKEY_KEYPAIR) : NULL;
}

static const struct pc_key *key_of(const void *data)
{
    return data != NULL ? ((const struct pc_key_slot *)data)->key : NULL;
}

static int has(const void *data, int selection)
{
    const struct pc_key *key = key_of(data);

    return key != NULL && (pc_key_is_private(key) || !includes_private(selection));
}

static int match(const void *left_data, const void *right_data, int selection)
{
    const struct pc_key *left = key_of(left_data);
    const struct pc_key *right = key_of(right_data);

    if (left == NULL || right == NULL)
        return 0;
    if ((selection & OSSL_KEYMGMT_SELECT_KEYPAIR) != 0)
        return EVP_PKEY_eq(left->public_half, right->public_half) == 1;
    return EVP_PKEY_parameters_eq(left->public_half, right->public_half) == 1;
}

static int validate(const void *data, int selection, int thoroughness)
{
    const struct pc_key_slot *slot = data;
    struct pc_failure failure;

    (void)thoroughness;
    if (!has(data, selection))
        return 0;
    EVP_PKEY_CTX *context = pc_key_public_context(slot->key);
    bool is_valid = context != NULL && EVP_PKEY_public_check(context) > 0;
    EVP_PKEY_CTX_free(context);
    if (is_valid && includes_private(selection) && !pc_key_check(slot->key, &failure))
        return pc_raise(slot->provider, &failure);
    return is_valid;
}

/* For comparing with a certificate's key. Other providers' private keys are not taken in. */
static int import(void *data, int selection, const OSSL_PARAM params[])
{
    struct pc_key_slot *slot = data;

    if (slot->key != NULL || OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY) != NULL ||
        OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_RSA_D) != NULL)
        return 0;
    slot->key = pc_key_create(
        slot->provider->library, slot->type,
        pc_public_half_from_params(slot->provider->library, slot->type,
                                   selection & ~OSSL_KEYMGMT_SELECT_PRIVATE_KEY, params),
        (struct pc_bytes){0});
    return slot->key != NULL;
}

static int export(void *data, int selection, OSSL_CALLBACK *take, void *argument)
{
    const struct pc_key_slot *slot = data;

    if (slot->key == NULL)
        return 0;
    if (includes_private(selection) && pc_key_is_private(slot->key))
        return pc_raise_reason(slot->provider, PC_KEY_NOT_EXPORTABLE, NULL);
    return EVP_PKEY_export(slot->key->public_half, selection, take, argument);
}

static int get_params(void *data, OSSL_PARAM params[])
{
    const struct pc_key *key = key_of(data);

    return key != NULL && EVP_PKEY_get_params(key->public_half, params);
}

/* Those from the modulus on can be imported and exported too. */
#define FIRST_PART 6
static const OSSL_PARAM known_params[] = {
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
    OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_DEFAULT_DIGEST, NULL, 0),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
    [FIRST_PART] = OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_N, NULL, 0),
    OSSL_PARAM_BN(OSSL_PKEY_PARAM_RSA_E, NULL, 0),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
    OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT, NULL, 0),
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0),
    OSSL_PARAM_END,
};

static const OSSL_PARAM *gettable_params(void *provider)
{
    (void)provider;
    return known_params;
}

static const OSSL_PARAM *public_parts(int selection)
{
    (void)selection;
    return known_params + FIRST_PART;
}

static const char *operation_name(int operation)
{
    if (operation == OSSL_OP_SIGNATURE)
        return PC_SIGNATURE_NAME;
    return operation == OSSL_OP_ASYM_CIPHER ? PC_CIPHER_NAME : NULL;
}

#define KEY_MANAGER(name, type)                                                                    \
    static void *new_##name(void *provider)                                                        \
    {                                                                                              \
        return new_slot(provider, type, NULL);                                                     \
    }                                                                                              \
    static const OSSL_DISPATCH name##_functions[] = {                                              \
        PC_FUNCTION(KEYMGMT_NEW, new_##name),                                                      \
        PC_FUNCTION(KEYMGMT_FREE, free_slot),                                                      \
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
        PC_FUNCTION(KEYMGMT_GETTABLE_PARAMS, gettable_params),                                     \
        PC_FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, operation_name),                                 \
        {0},                                                                                       \
    }

KEY_MANAGER(rsa, PC_KEY_RSA);
KEY_MANAGER(ec, PC_KEY_EC);
KEY_MANAGER(ed25519, PC_KEY_ED25519);
KEY_MANAGER(ed448, PC_KEY_ED448);

/* OpenSSL tries only decoders that are named after some key manager. No key has this type. */
static const OSSL_DISPATCH link_functions[] = {
    PC_FUNCTION(KEYMGMT_FREE, free_slot),
    PC_FUNCTION(KEYMGMT_LOAD, load),
    PC_FUNCTION(KEYMGMT_HAS, has),
    {0},
};

const OSSL_ALGORITHM pc_key_managers[] = {
    {"RSA:rsaEncryption", "provider=privcall", rsa_functions, "RSA key in a vault"},
    {"EC:id-ecPublicKey", "provider=privcall", ec_functions, "EC key in a vault"},
    {"ED25519", "provider=privcall", ed25519_functions, "Ed25519 key in a vault"},
    {"ED448", "provider=privcall", ed448_functions, "Ed448 key in a vault"},
    {PC_LINK_NAME, "provider=privcall", link_functions, "key link"},
    {0},
};
