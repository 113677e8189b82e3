/* RSA and ECDSA signatures, and most of SM2's. Hashing stays in the program. */
#include "keys/openssl/signature.h"

#include "keys/names.h"
#include "keys/openssl/started.h"

#define SALT_UP_TO_DIGEST (-4) /* RSA_PSS_SALTLEN_AUTO_DIGEST_MAX, the default from 3.1 on */
#define NONCE_OF_RFC_6979 1

static void *new_context(void *provider, const char *properties)
{
    static const char *const understood[] = {
        OSSL_SIGNATURE_PARAM_DIGEST,
        OSSL_SIGNATURE_PARAM_DIGEST_SIZE,
        OSSL_SIGNATURE_PARAM_PROPERTIES,
        OSSL_SIGNATURE_PARAM_PAD_MODE,
        OSSL_SIGNATURE_PARAM_MGF1_DIGEST,
        OSSL_SIGNATURE_PARAM_MGF1_PROPERTIES,
        OSSL_SIGNATURE_PARAM_PSS_SALTLEN,
        PC_PARAM_NONCE_TYPE,
        NULL,
    };
    static const struct pc_operation_kind kind = {PC_OPERATION_KIND(SIGNATURE), understood};

    (void)properties; /* they chose this provider, and would find no digest in it */
    return pc_operation_new(provider, &kind);
}

int pc_sign_init(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_SIGNATURE_SIGN_INIT, true, keydata, params);
}

static bool read_rsa_scheme(struct pc_operation *operation, size_t input_size,
                            struct pc_scheme *scheme)
{
    char digest[PC_NAME_MAX] = "";
    char mask_digest[PC_NAME_MAX] = "";
    OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_PAD_MODE, &scheme->padding),
        OSSL_PARAM_int(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, &scheme->salt_length),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, digest, sizeof digest),
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, mask_digest, sizeof mask_digest),
        OSSL_PARAM_END,
    };

    if (!pc_operation_get_params(operation, params))
        return false;
    if (scheme->padding == PC_PADDING_NONE)
        return pc_raise_reason(operation->provider, PC_KEY_RAW_RSA, "pad-mode none");
    if (digest[0] == '\0' && input_size > PC_DIGEST_MAX)
        return pc_raise_reason(operation->provider, PC_KEY_RAW_RSA,
                               "signing more than 83 bytes with no digest");
    /* From PC_RSA_MIN_BITS on, a salt as long as any digest fits. */
    if (scheme->salt_length == SALT_UP_TO_DIGEST)
        scheme->salt_length = PC_SALT_AS_LONG_AS_DIGEST;
    return pc_operation_find_digest(operation, digest, &scheme->digest) &&
           pc_operation_find_digest(operation, mask_digest, &scheme->mask_digest);
}

static bool read_ecdsa_scheme(struct pc_operation *operation, size_t input_size,
                              struct pc_scheme *scheme)
{
    char digest[PC_NAME_MAX] = "";
    size_t digest_size = 0;
    unsigned nonce_type = 0;
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, digest, sizeof digest),
        OSSL_PARAM_size_t(OSSL_SIGNATURE_PARAM_DIGEST_SIZE, &digest_size),
        OSSL_PARAM_uint(PC_PARAM_NONCE_TYPE, &nonce_type),
        OSSL_PARAM_END,
    };

    if (!pc_operation_get_params(operation, params))
        return false;
    if (digest_size != 0 && input_size != digest_size)
        return pc_raise_reason(operation->provider, PC_KEY_BAD_INPUT, "wrong size of digest");
    if (nonce_type == 0)
        return true;
    if (nonce_type != NONCE_OF_RFC_6979 || digest[0] == '\0')
        return pc_operation_refuse(operation, "a nonce-type other than 0, or than 1 with a digest");
    scheme->variant = PC_VARIANT_DETERMINISTIC;
    return pc_operation_find_digest(operation, digest, &scheme->digest);
}

int pc_sign(void *context, unsigned char *signature, size_t *size, size_t room,
            const unsigned char *digest, size_t digest_size)
{
    struct pc_operation *operation = context;
    struct pc_scheme scheme = {0};
    const struct pc_key_job job = {
        &scheme, {digest, digest_size}, .output = signature, .size = size};

    *size = (size_t)EVP_PKEY_get_size(operation->key->public_half);
    if (signature == NULL)
        return 1;
    if (!pc_operation_has_room(operation, room, *size) ||
        !(pc_key_is_rsa(operation->key->type) ? read_rsa_scheme
                                              : read_ecdsa_scheme)(operation, digest_size, &scheme))
        return 0;
    return pc_operation_use_key(operation, PC_SIGN, &job);
}

int pc_start_hash(struct pc_operation *operation, const OSSL_PARAM params[])
{
    char name[PC_NAME_MAX] = "";
    OSSL_PARAM wanted[] = {OSSL_PARAM_utf8_string(OSSL_SIGNATURE_PARAM_DIGEST, name, sizeof name),
                           OSSL_PARAM_END};

    if (!pc_operation_get_params(operation, wanted))
        return 0;
    EVP_MD *digest = EVP_MD_fetch(operation->provider->library, name, NULL);
    if (digest == NULL)
        return pc_operation_refuse(operation, name);
    if (pc_operation_own_hash(operation) == NULL)
        operation->hash = EVP_MD_CTX_new();
    int result = operation->hash != NULL && EVP_DigestInit_ex2(operation->hash, digest, params);
    EVP_MD_free(digest);
    return result;
}

/* The plain context would not give its hash away, so the message goes to one of ours. */
static int start_signing_message(void *context, const char *digest_name, void *keydata,
                                 const OSSL_PARAM params[])
{
    bool is_usual =
        keydata != NULL && digest_name != NULL && (params == NULL || params->key == NULL);

    if (is_usual && pc_started_copy(context, keydata, digest_name))
        return 1;
    int result = pc_operation_start_with_digest(context, OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, true,
                                                digest_name, keydata, params);
    if (result > 0)
        result = pc_start_hash(context, params);
    if (result > 0 && is_usual)
        pc_started_keep(context, keydata, digest_name);
    return result;
}

int pc_digest_sign_update(void *context, const unsigned char *data, size_t size)
{
    EVP_MD_CTX *hash = pc_operation_own_hash(context);

    return hash != NULL && EVP_DigestUpdate(hash, data, size);
}

int pc_digest_sign_final(void *context, unsigned char *signature, size_t *size, size_t room)
{
    struct pc_operation *operation = context;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;

    if (signature != NULL && (pc_operation_own_hash(operation) == NULL ||
                              !EVP_DigestFinal_ex(operation->hash, digest, &digest_size)))
        return 0;
    return pc_sign(operation, signature, size, room, digest, digest_size);
}

static int get_hash_params(void *context, OSSL_PARAM params[])
{
    struct pc_operation *operation = context;
    OSSL_FUNC_signature_get_ctx_md_params_fn *get =
        PC_PLAIN(operation, SIGNATURE_GET_CTX_MD_PARAMS, signature_get_ctx_md_params);

    return get != NULL && get(operation->plain, params);
}

static int set_hash_params(void *context, const OSSL_PARAM params[])
{
    struct pc_operation *operation = context;
    OSSL_FUNC_signature_set_ctx_md_params_fn *set =
        PC_PLAIN(operation, SIGNATURE_SET_CTX_MD_PARAMS, signature_set_ctx_md_params);

    return set != NULL && pc_operation_own_plain(operation) && set(operation->plain, params) &&
           (operation->hash == NULL || (pc_operation_own_hash(operation) != NULL &&
                                        EVP_MD_CTX_set_params(operation->hash, params)));
}

static const OSSL_PARAM *list_hash_params(const struct pc_operation *operation, int id)
{
    OSSL_FUNC_signature_gettable_ctx_md_params_fn *list =
        OSSL_FUNC_signature_gettable_ctx_md_params(pc_find_function(operation->functions, id));

    return list != NULL ? list(operation->plain) : NULL;
}

static const OSSL_PARAM *gettable_hash_params(void *context)
{
    return list_hash_params(context, OSSL_FUNC_SIGNATURE_GETTABLE_CTX_MD_PARAMS);
}

static const OSSL_PARAM *settable_hash_params(void *context)
{
    return list_hash_params(context, OSSL_FUNC_SIGNATURE_SETTABLE_CTX_MD_PARAMS);
}

const OSSL_DISPATCH pc_digest_signature_functions[] = {
    PC_COMMON_FUNCTIONS(SIGNATURE, new_context, pc_operation_set_params),
    PC_FUNCTION(SIGNATURE_SIGN_INIT, pc_sign_init),
    PC_FUNCTION(SIGNATURE_SIGN, pc_sign),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, start_signing_message),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_UPDATE, pc_digest_sign_update),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_FINAL, pc_digest_sign_final),
    PC_FUNCTION(SIGNATURE_VERIFY_INIT, pc_verify_init),
    PC_FUNCTION(SIGNATURE_VERIFY, pc_verify),
    PC_FUNCTION(SIGNATURE_VERIFY_RECOVER_INIT, pc_verify_recover_init),
    PC_FUNCTION(SIGNATURE_VERIFY_RECOVER, pc_verify_recover),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, pc_digest_verify_init),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_UPDATE, pc_digest_verify_update),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_FINAL, pc_digest_verify_final),
    PC_FUNCTION(SIGNATURE_GET_CTX_MD_PARAMS, get_hash_params),
    PC_FUNCTION(SIGNATURE_GETTABLE_CTX_MD_PARAMS, gettable_hash_params),
    PC_FUNCTION(SIGNATURE_SET_CTX_MD_PARAMS, set_hash_params),
    PC_FUNCTION(SIGNATURE_SETTABLE_CTX_MD_PARAMS, settable_hash_params),
    {0},
};
