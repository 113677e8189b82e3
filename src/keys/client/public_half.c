#include "keys/client/public_half.h"

#include "keys/client/key.h"
#include "keys/scheme.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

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

static OSSL_PARAM *public_params(const struct pc_key_report *report)
{
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    BIGNUM *modulus = NULL;
    BIGNUM *exponent = NULL;
    bool is_built = builder != NULL;

    if (is_built && report->type == PC_KEY_RSA) {
        modulus = BN_bin2bn(report->public_value, (int)report->public_size, NULL);
        exponent = BN_bin2bn(report->exponent, (int)report->exponent_size, NULL);
        is_built = modulus != NULL && exponent != NULL &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                   OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    } else if (is_built) {
        is_built =
            OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, report->public_value,
                                             report->public_size) &&
            (report->type != PC_KEY_EC ||
             OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, report->name, 0));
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
