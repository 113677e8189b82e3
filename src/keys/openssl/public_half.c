/* Converts between public keys and OpenSSL's parameters. */
#include "keys/openssl/public_half.h"

#include "keys/names.h"

#include <openssl/param_build.h>
#include <string.h>

EVP_PKEY *pc_public_half_from_params(OSSL_LIB_CTX *library, enum pc_key_type type, int selection,
                                     const OSSL_PARAM params[])
{
    EVP_PKEY_CTX *context =
        EVP_PKEY_CTX_new_from_name(library, pc_key_type_names[type], PC_OTHER_PROVIDERS);
    EVP_PKEY *public_half = NULL;

    if (context != NULL && EVP_PKEY_fromdata_init(context) > 0)
        (void)EVP_PKEY_fromdata(context, &public_half, selection, (OSSL_PARAM *)params);
    EVP_PKEY_CTX_free(context);
    return public_half;
}

static bool push_settings(OSSL_PARAM_BLD *builder, const struct pc_key_description *key)
{
    const struct pc_key_settings *settings = &key->settings;

    for (size_t i = 0; i < PC_WORD_COUNT; i++)
        if (settings->words[i][0] != '\0' &&
            !OSSL_PARAM_BLD_push_utf8_string(builder, pc_key_word_names[i], settings->words[i], 0))
            return false;
    for (size_t i = 0; i < PC_NUMBER_COUNT; i++)
        if (settings->numbers[i] >= 0 &&
            !OSSL_PARAM_BLD_push_int(builder, pc_key_number_names[i], settings->numbers[i]))
            return false;
    return !pc_key_has_curve(key->type) || settings->has_seed ||
           OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_EC_SEED, "", 0);
}

EVP_PKEY *pc_public_half_from_description(OSSL_LIB_CTX *library,
                                          const struct pc_key_description *key)
{
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    BIGNUM *modulus = NULL;
    BIGNUM *exponent = NULL;
    bool is_built = builder != NULL && push_settings(builder, key);

    if (is_built && key->exponent.size != 0) {
        modulus = BN_bin2bn(key->public_value.data, (int)key->public_value.size, NULL);
        exponent = BN_bin2bn(key->exponent.data, (int)key->exponent.size, NULL);
        is_built = modulus != NULL && exponent != NULL &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    } else if (is_built) {
        is_built = OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY,
                                                    key->public_value.data, key->public_value.size);
    }
    OSSL_PARAM *params = is_built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *public_half =
        params != NULL ? pc_public_half_from_params(library, key->type, EVP_PKEY_PUBLIC_KEY, params)
                       : NULL;
    OSSL_PARAM_free(params);
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return public_half;
}

struct seeded_export {
    OSSL_CALLBACK *callback;
    void *argument;
    unsigned char seed[128];
    size_t seed_size;
};

static int add_seed(const OSSL_PARAM params[], void *argument)
{
    struct seeded_export *export = argument;
    const OSSL_PARAM seed[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_EC_SEED, export->seed, export->seed_size),
        OSSL_PARAM_END,
    };
    OSSL_PARAM *merged = OSSL_PARAM_merge(params, seed);
    int result = merged != NULL && export->callback(merged, export->argument);

    OSSL_PARAM_free(merged);
    return result;
}

/* OpenSSL exports a known curve by its name, so the importer would put the curve's seed back. */
int pc_public_half_export(const EVP_PKEY *public_half, int selection, OSSL_CALLBACK *callback,
                          void *argument)
{
    struct seeded_export export = {.callback = callback, .argument = argument};
    char encoding[32];

    if (!EVP_PKEY_get_utf8_string_param(public_half, OSSL_PKEY_PARAM_EC_ENCODING, encoding,
                                        sizeof encoding, NULL) ||
        strcmp(encoding, OSSL_PKEY_EC_ENCODING_EXPLICIT) != 0)
        return EVP_PKEY_export(public_half, selection, callback, argument);
    if (!EVP_PKEY_get_octet_string_param(public_half, OSSL_PKEY_PARAM_EC_SEED, export.seed,
                                         sizeof export.seed, &export.seed_size))
        export.seed_size = 0;
    return EVP_PKEY_export(public_half, selection, add_seed, &export);
}
