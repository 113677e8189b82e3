/* RSA and SM2 decryption in the vault, and encryption in the program. */
#include "keys/names.h"
#include "keys/openssl/operation.h"

#define PADDING_WITHOUT_REJECTION 8 /* RSA_PKCS1_NO_IMPLICIT_REJECT_PADDING, from 3.2 on */

static void *new_context(void *provider)
{
    static const char *const understood[] = {
        OSSL_ASYM_CIPHER_PARAM_PAD_MODE,
        OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST,
        OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST_PROPS,
        OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL,
        OSSL_ASYM_CIPHER_PARAM_PROPERTIES,
        OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST,
        OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST_PROPS,
        OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION,
        OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION,
        PC_PARAM_IMPLICIT_REJECTION,
        NULL,
    };
    static const struct pc_operation_kind kind = {PC_OPERATION_KIND(ASYM_CIPHER), understood};

    return pc_operation_new(provider, &kind);
}

static int start_encrypting(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_ASYM_CIPHER_ENCRYPT_INIT, false, keydata, params);
}

static int encrypt_in_program(void *context, unsigned char *output, size_t *size, size_t room,
                              const unsigned char *input, size_t input_size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, ASYM_CIPHER_ENCRYPT,
                    asym_cipher_encrypt)(operation->plain, output, size, room, input, input_size);
}

/*
 * Some thousands of answers on whether padding is good make one raw decryption. The refusal comes
 * now and not at the decryption, since OpenSSL's CMS asks for this and can do without.
 */
static bool keeps_implicit_rejection(const struct pc_operation *operation,
                                     const OSSL_PARAM params[])
{
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, PC_PARAM_IMPLICIT_REJECTION);
    unsigned is_on;

    return param == NULL || (OSSL_PARAM_get_uint(param, &is_on) && is_on != 0) ||
           pc_raise_reason(operation->provider, PC_KEY_RAW_RSA, "turning implicit-rejection off");
}

static int start_decrypting(void *context, void *keydata, const OSSL_PARAM params[])
{
    if (!keeps_implicit_rejection(context, params))
        return 0;
    return pc_operation_start(context, OSSL_FUNC_ASYM_CIPHER_DECRYPT_INIT, true, keydata, params);
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    struct pc_operation *operation = context;

    if (operation->is_private && !keeps_implicit_rejection(operation, params))
        return 0;
    return pc_operation_set_params(operation, params);
}

static bool read_oaep(struct pc_operation *operation, struct pc_scheme *scheme,
                      struct pc_span *label)
{
    char digest[PC_NAME_MAX] = "";
    char mask_digest[PC_NAME_MAX] = "";
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_ptr(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL, &label->data, 0),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_OAEP_DIGEST, digest, sizeof digest),
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_MGF1_DIGEST, mask_digest, sizeof mask_digest),
        OSSL_PARAM_END,
    };

    if (!pc_operation_get_params(operation, params))
        return false;
    label->size = label->data != NULL ? params[0].return_size : 0;
    return pc_operation_find_digest(operation, digest, &scheme->digest) &&
           pc_operation_find_digest(operation, mask_digest, &scheme->mask_digest);
}

static bool read_rsa_scheme(struct pc_operation *operation, struct pc_scheme *scheme,
                            struct pc_span *label)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_int(OSSL_ASYM_CIPHER_PARAM_PAD_MODE, &scheme->padding),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_CLIENT_VERSION, &scheme->tls_version),
        OSSL_PARAM_uint(OSSL_ASYM_CIPHER_PARAM_TLS_NEGOTIATED_VERSION, &scheme->other_tls_version),
        OSSL_PARAM_END,
    };

    if (!pc_operation_get_params(operation, params))
        return false;
    if (scheme->padding == PC_PADDING_NONE)
        return pc_raise_reason(operation->provider, PC_KEY_RAW_RSA, "pad-mode none");
    if (scheme->padding == PADDING_WITHOUT_REJECTION)
        return pc_raise_reason(operation->provider, PC_KEY_RAW_RSA,
                               "pad-mode with no implicit-rejection");
    if (scheme->padding == PC_PADDING_PKCS1_TLS && scheme->tls_version == 0)
        return pc_operation_refuse(operation, "key exchange with no tls-client-version");
    return scheme->padding != PC_PADDING_OAEP || read_oaep(operation, scheme, label);
}

static bool read_sm2_scheme(struct pc_operation *operation, size_t size, struct pc_scheme *scheme)
{
    char digest[PC_NAME_MAX] = "";
    OSSL_PARAM params[] = {
        OSSL_PARAM_utf8_string(OSSL_ASYM_CIPHER_PARAM_DIGEST, digest, sizeof digest),
        OSSL_PARAM_END,
    };

    if (size > PC_RESULT_MAX)
        return pc_operation_refuse(operation, "decrypting an SM2 message of over 49,856 bytes");
    return pc_operation_get_params(operation, params) &&
           pc_operation_find_digest(operation, digest, &scheme->digest);
}

static int decrypt_in_vault(void *context, unsigned char *output, size_t *size, size_t room,
                            const unsigned char *input, size_t input_size)
{
    struct pc_operation *operation = context;
    struct pc_scheme scheme = {0};
    struct pc_key_job job = {&scheme, {input, input_size}, .output = output, .size = size};

    /* With no output, this gives the size of the longest message. */
    int result = PC_PLAIN(operation, ASYM_CIPHER_DECRYPT,
                          asym_cipher_decrypt)(operation->plain, NULL, size, 0, input, input_size);
    if (result <= 0 || output == NULL)
        return result;
    /* Failing only when the message does not fit would tell its length. */
    if (!pc_operation_has_room(operation, room, *size) ||
        !(operation->key->type == PC_KEY_SM2 ? read_sm2_scheme(operation, *size, &scheme)
                                             : read_rsa_scheme(operation, &scheme, &job.label)))
        return 0;
    return pc_operation_use_key(operation, PC_DECRYPT, &job);
}

static const OSSL_DISPATCH functions[] = {
    PC_COMMON_FUNCTIONS(ASYM_CIPHER, new_context, set_params),
    PC_FUNCTION(ASYM_CIPHER_ENCRYPT_INIT, start_encrypting),
    PC_FUNCTION(ASYM_CIPHER_ENCRYPT, encrypt_in_program),
    PC_FUNCTION(ASYM_CIPHER_DECRYPT_INIT, start_decrypting),
    PC_FUNCTION(ASYM_CIPHER_DECRYPT, decrypt_in_vault),
    {0},
};

const OSSL_ALGORITHM pc_ciphers[] = {
    {PC_CIPHER_NAME, "provider=privcall", functions, "RSA or SM2 decryption by a key in a vault"},
    {0},
};
