#include "keys/client/public_half.h"

#include "keys/client/key.h"
#include "keys/scheme.h"

#include <openssl/core_names.h>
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

static bool push_settings(OSSL_PARAM_BLD *builder, const struct pc_key_report *report)
{
    for (size_t i = 0; i < PC_REPORT_WORDS; i++)
        if (report->words[i][0] != '\0' &&
            !OSSL_PARAM_BLD_push_utf8_string(builder, pc_report_word_names[i], report->words[i], 0))
            return false;
    for (size_t i = 0; i < PC_REPORT_NUMBERS; i++)
        if (report->numbers[i] >= 0 &&
            !OSSL_PARAM_BLD_push_int(builder, pc_report_number_names[i], report->numbers[i]))
            return false;
    return report->type != PC_KEY_EC || report->has_seed ||
           OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_EC_SEED, "", 0);
}

static OSSL_PARAM *public_params(const struct pc_key_report *report)
{
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    BIGNUM *modulus = NULL;
    BIGNUM *exponent = NULL;
    bool is_built = builder != NULL && push_settings(builder, report);

    if (is_built && report->exponent_size != 0) {
        modulus = BN_bin2bn(report->public_value, (int)report->public_size, NULL);
        exponent = BN_bin2bn(report->exponent, (int)report->exponent_size, NULL);
        is_built = modulus != NULL && exponent != NULL &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    } else if (is_built) {
        is_built = OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY,
                                                    report->public_value, report->public_size);
    }
    OSSL_PARAM *params = is_built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return params;
}

EVP_PKEY *pc_public_half_from_report(OSSL_LIB_CTX *library, const struct pc_key_report *report)
{
    OSSL_PARAM *params = public_params(report);
    EVP_PKEY *public_half = NULL;

    if (params != NULL)
        public_half =
            pc_public_half_from_params(library, report->type, EVP_PKEY_PUBLIC_KEY, params);
    OSSL_PARAM_free(params);
    return public_half;
}

struct taker {
    OSSL_CALLBACK *take;
    void *argument;
    unsigned char seed[128];
    size_t seed_size;
};

static int take_with_seed(const OSSL_PARAM params[], void *argument)
{
    struct taker *taker = argument;
    const OSSL_PARAM seed[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_EC_SEED, taker->seed, taker->seed_size),
        OSSL_PARAM_END,
    };
    OSSL_PARAM *merged = OSSL_PARAM_merge(params, seed);
    int result = merged != NULL && taker->take(merged, taker->argument);

    OSSL_PARAM_free(merged);
    return result;
}

/* OpenSSL exports a known curve by its name, so the importer would put the curve's seed back. */
int pc_public_half_export(const EVP_PKEY *public_half, int selection, OSSL_CALLBACK *take,
                          void *argument)
{
    struct taker taker = {.take = take, .argument = argument};
    char encoding[32];

    if (!EVP_PKEY_get_utf8_string_param(public_half, OSSL_PKEY_PARAM_EC_ENCODING, encoding,
                                        sizeof encoding, NULL) ||
        strcmp(encoding, OSSL_PKEY_EC_ENCODING_EXPLICIT) != 0)
        return EVP_PKEY_export(public_half, selection, take, argument);
    if (!EVP_PKEY_get_octet_string_param(public_half, OSSL_PKEY_PARAM_EC_SEED, taker.seed,
                                         sizeof taker.seed, &taker.seed_size))
        taker.seed_size = 0;
    return EVP_PKEY_export(public_half, selection, take_with_seed, &taker);
}
