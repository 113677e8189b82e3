/* Signs with Ed25519 or Ed448 through libcrypto's EVP functions. */
#include "keys/vault/eddsa.h"

#include "keys/names.h"

static const char *instance_name(enum pc_key_type type, enum pc_variant variant)
{
    bool is_448 = type == PC_KEY_ED448;

    switch (variant) {
    case PC_VARIANT_NONE:
        return is_448 ? "Ed448" : "Ed25519";
    case PC_VARIANT_CONTEXT:
        return is_448 ? NULL : "Ed25519ctx";
    case PC_VARIANT_PREHASH:
    case PC_VARIANT_PREHASHED:
        return is_448 ? "Ed448ph" : "Ed25519ph";
    default:
        return NULL;
    }
}

/* An older libcrypto would ignore the parameters, and make another kind of signature. */
static enum pc_reason set_variant(EVP_PKEY_CTX *context, const char *instance,
                                  const struct pc_key_request *request)
{
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(PC_PARAM_INSTANCE, (char *)instance, 0),
        OSSL_PARAM_octet_string(PC_PARAM_CONTEXT_STRING, (void *)request->label.data,
                                request->label.len),
        OSSL_PARAM_END,
    };

    if (request->scheme.variant == PC_VARIANT_NONE && request->label.len == 0)
        return PC_KEY_OK;
    if (OSSL_PARAM_locate_const(EVP_PKEY_CTX_settable_params(context), PC_PARAM_INSTANCE) == NULL)
        return PC_KEY_OLD_LIBCRYPTO;
    return EVP_PKEY_CTX_set_params(context, params) > 0 ? PC_KEY_OK : PC_KEY_BAD_SCHEME;
}

static enum pc_reason sign_message(EVP_PKEY *key, const char *instance,
                                   const struct pc_key_request *request, struct pc_answer *answer)
{
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    EVP_PKEY_CTX *context;
    enum pc_reason reason = PC_KEY_NO_MEMORY;

    if (signer != NULL && EVP_DigestSignInit_ex(signer, &context, NULL, NULL, NULL, key, NULL) > 0)
        reason = set_variant(context, instance, request);
    if (reason == PC_KEY_OK && EVP_DigestSign(signer, answer->data, &answer->size,
                                              pc_bytes_of(request->input), request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_MD_CTX_free(signer);
    return reason;
}

static enum pc_reason sign_hash(EVP_PKEY *key, const char *instance,
                                const struct pc_key_request *request, struct pc_answer *answer)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);

    if (context == NULL)
        return PC_KEY_NO_MEMORY;
    enum pc_reason reason = EVP_PKEY_sign_init(context) > 0
                                ? set_variant(context, instance, request)
                                : PC_KEY_OLD_LIBCRYPTO;
    if (reason == PC_KEY_OK && EVP_PKEY_sign(context, answer->data, &answer->size,
                                             pc_bytes_of(request->input), request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_PKEY_CTX_free(context);
    return reason;
}

enum pc_reason pc_eddsa_sign(EVP_PKEY *key, enum pc_key_type type,
                             const struct pc_key_request *request, struct pc_answer *answer)
{
    const char *instance = instance_name(type, request->scheme.variant);

    if (instance == NULL)
        return PC_KEY_BAD_SCHEME;
    if (request->scheme.variant == PC_VARIANT_PREHASHED)
        return sign_hash(key, instance, request, answer);
    return sign_message(key, instance, request, answer);
}
