/* Decides which keys the vault takes, and names the cause for those that it refuses. */
#include "keys/vault/decode.h"

#include "keys/names.h"

#include <openssl/decoder.h>
#include <openssl/ec.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* Object identifiers. */
#define NIST_SIGNATURES "2.16.840.1.101.3.4.3."
#define NIST_KEMS       "2.16.840.1.101.3.4.4."

/* Making a decoder costs ten times as much as using one, so the vault keeps one. */
static pthread_mutex_t decoder_mutex = PTHREAD_MUTEX_INITIALIZER;
static OSSL_DECODER_CTX *decoder;
static EVP_PKEY *decoded;

bool pc_decode_start(void)
{
    decoder = OSSL_DECODER_CTX_new_for_pkey(&decoded, "DER", NULL, NULL,
                                            OSSL_KEYMGMT_SELECT_PRIVATE_KEY, NULL, NULL);
    return decoder != NULL;
}

EVP_PKEY *pc_decode(const unsigned char *der, size_t size)
{
    pthread_mutex_lock(&decoder_mutex);
    decoded = NULL;
    (void)OSSL_DECODER_from_data(decoder, &der, &size);
    EVP_PKEY *key = decoded;
    pthread_mutex_unlock(&decoder_mutex);
    return key;
}

enum pc_key_type pc_type_of(const EVP_PKEY *key)
{
    enum pc_key_type type = 0;

    while (type < PC_KEY_TYPE_COUNT && !EVP_PKEY_is_a(key, pc_key_type_names[type]))
        type++;
    return type;
}

static bool parses_as(const ASN1_ITEM *item, const struct pc_der *der)
{
    const unsigned char *next = der->data;
    ASN1_VALUE *value = ASN1_item_d2i(NULL, &next, der->size, item);
    bool is_parsed = value != NULL;

    ASN1_item_free(value, item);
    return is_parsed;
}

static bool is_rsa_public_key(const struct pc_der *der)
{
    const unsigned char *next = der->data;
    EVP_PKEY *key = d2i_PublicKey(EVP_PKEY_RSA, NULL, &next, der->size);
    bool is_parsed = key != NULL;

    EVP_PKEY_free(key);
    return is_parsed;
}

/* Before 3.5, libcrypto knows these by their numbers alone. */
static enum pc_reason refuse_unknown_type(const char *identifier, struct pc_key_report *report)
{
    static const struct {
        const char *arc;
        int first_number;
        enum pc_key_type first, last;
    } newer[] = {
        {NIST_SIGNATURES, 17, PC_KEY_ML_DSA_44, PC_KEY_ML_DSA_87},
        {NIST_SIGNATURES, 20, PC_KEY_SLH_DSA_SHA2_128S, PC_KEY_SLH_DSA_SHAKE_256F},
        {NIST_KEMS, 1, PC_KEY_ML_KEM_512, PC_KEY_ML_KEM_1024},
    };
    char known[sizeof report->name];

    for (size_t i = 0; i < sizeof newer / sizeof newer[0]; i++) {
        int number = newer[i].first_number;
        for (enum pc_key_type type = newer[i].first; type <= newer[i].last; type++) {
            (void)snprintf(known, sizeof known, "%s%d", newer[i].arc, number++);
            if (strcmp(identifier, known) == 0)
                return pc_refuse(report, PC_KEY_OLD_LIBCRYPTO, pc_key_type_names[type]);
        }
    }
    return pc_refuse(report, PC_KEY_TYPE_UNSUPPORTED, identifier);
}

/* Gives false unless `der` is PKCS#8, and has a type of key that libcrypto cannot use. */
static bool has_unknown_type(const struct pc_der *der, char *name, int room)
{
    const unsigned char *next = der->data;
    PKCS8_PRIV_KEY_INFO *info = d2i_PKCS8_PRIV_KEY_INFO(NULL, &next, der->size);
    const ASN1_OBJECT *type;
    bool is_named = info != NULL && PKCS8_pkey_get0(&type, NULL, NULL, NULL, info) &&
                    OBJ_obj2txt(name, room, type, 0) > 0;
    EVP_KEYMGMT *manager = is_named ? EVP_KEYMGMT_fetch(NULL, name, NULL) : NULL;
    bool is_unknown = is_named && manager == NULL && EVP_PKEY_type(OBJ_obj2nid(type)) == NID_undef;

    EVP_KEYMGMT_free(manager);
    PKCS8_PRIV_KEY_INFO_free(info);
    return is_unknown;
}

static enum pc_reason why_no_key(const struct pc_der *der, struct pc_key_report *report)
{
    char type[sizeof report->name];

    if (has_unknown_type(der, type, sizeof type))
        return refuse_unknown_type(type, report);
    /* One wrong passphrase in 256 gets past the padding check. */
    if (der->was_encrypted)
        return PC_KEY_WRONG_PASSPHRASE;
    if (parses_as(ASN1_ITEM_rptr(X509_PUBKEY), der) || is_rsa_public_key(der))
        return PC_KEY_IS_PUBLIC;
    if (parses_as(ASN1_ITEM_rptr(X509), der))
        return PC_KEY_IS_CERTIFICATE;
    return PC_KEY_DAMAGED;
}

static bool get_number(const EVP_PKEY *key, const char *name, uint8_t *bytes, uint32_t *size)
{
    BIGNUM *number = NULL;
    bool fits =
        EVP_PKEY_get_bn_param(key, name, &number) && BN_num_bytes(number) <= PC_RSA_MAX_BYTES;

    if (fits)
        *size = (uint32_t)BN_bn2bin(number, bytes);
    BN_free(number);
    return fits;
}

static enum pc_reason describe_rsa(const EVP_PKEY *key, struct pc_key_report *report)
{
    int bits = EVP_PKEY_get_bits(key);

    if (bits < PC_RSA_MIN_BITS || bits > PC_RSA_MAX_BITS) {
        (void)snprintf(report->name, sizeof report->name, "RSA-%d", bits);
        return PC_KEY_SIZE_UNSUPPORTED;
    }
    if (!get_number(key, OSSL_PKEY_PARAM_RSA_N, report->public_value, &report->public_size) ||
        !get_number(key, OSSL_PKEY_PARAM_RSA_E, report->exponent, &report->exponent_size))
        return PC_KEY_DAMAGED;
    return PC_KEY_OK;
}

static enum pc_reason describe_point(const EVP_PKEY *key, const char *name,
                                     struct pc_key_report *report)
{
    size_t size;

    if (!EVP_PKEY_get_octet_string_param(key, name, report->public_value,
                                         sizeof report->public_value, &size))
        return PC_KEY_DAMAGED;
    report->public_size = (uint32_t)size;
    return PC_KEY_OK;
}

static bool is_supported_curve(enum pc_key_type type, const char *name, int bits)
{
    int curve = OBJ_sn2nid(name);

    if (type == PC_KEY_SM2)
        return curve == NID_sm2;
    return curve == NID_X9_62_prime256v1 || curve == NID_secp384r1 || curve == NID_secp521r1 ||
           curve == NID_secp256k1 ||
           (strncmp(name, "brainpool", strlen("brainpool")) == 0 && bits >= 256);
}

/* With a scalar of the order less one, libcrypto's SM2 signature would never end. */
static bool has_valid_scalar(const EVP_PKEY *key)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, (EVP_PKEY *)key, NULL);
    bool is_valid = context != NULL && EVP_PKEY_private_check(context) > 0;

    EVP_PKEY_CTX_free(context);
    return is_valid;
}

static enum pc_reason describe_ec(const EVP_PKEY *key, struct pc_key_report *report)
{
    char curve[sizeof report->name];
    int is_explicit;

    if (!EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL))
        return pc_refuse(report, PC_KEY_TYPE_UNSUPPORTED, "EC on a curve with no name");
    if (!is_supported_curve(report->type, curve, EVP_PKEY_get_bits(key)))
        return pc_refuse(report, PC_KEY_TYPE_UNSUPPORTED, curve);
    if (report->type == PC_KEY_SM2 && !has_valid_scalar(key))
        return PC_KEY_DAMAGED;
    /* A copy of such a key would give its generator the point's format, and so other bytes. */
    if (EVP_PKEY_get_int_param(key, OSSL_PKEY_PARAM_EC_DECODED_FROM_EXPLICIT_PARAMS,
                               &is_explicit) &&
        is_explicit && EVP_PKEY_get_ec_point_conv_form(key) != POINT_CONVERSION_UNCOMPRESSED)
        return pc_refuse(report, PC_KEY_TYPE_UNSUPPORTED,
                         "EC with explicit parameters and a compressed or hybrid point");
    report->settings.has_seed =
        EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_EC_SEED, NULL, 0, NULL);
    return describe_point(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, report);
}

static void describe_settings(const EVP_PKEY *key, struct pc_key_settings *settings)
{
    for (size_t i = 0; i < PC_WORD_COUNT; i++)
        if (!EVP_PKEY_get_utf8_string_param(key, pc_key_word_names[i], settings->words[i],
                                            sizeof settings->words[i], NULL))
            settings->words[i][0] = '\0';
    for (size_t i = 0; i < PC_NUMBER_COUNT; i++)
        if (!EVP_PKEY_get_int_param(key, pc_key_number_names[i], &settings->numbers[i]))
            settings->numbers[i] = -1;
}

enum pc_reason pc_describe(const struct pc_der *der, const EVP_PKEY *key,
                           struct pc_key_report *report)
{
    enum pc_reason reason;

    if (key == NULL)
        return why_no_key(der, report);
    report->type = pc_type_of(key);
    if (report->type == PC_KEY_TYPE_COUNT)
        reason = pc_refuse(report, PC_KEY_TYPE_UNSUPPORTED, EVP_PKEY_get0_type_name(key));
    else if (pc_key_is_rsa(report->type))
        reason = describe_rsa(key, report);
    else if (pc_key_has_curve(report->type))
        reason = describe_ec(key, report);
    else
        reason = describe_point(key, OSSL_PKEY_PARAM_PUB_KEY, report);
    if (reason == PC_KEY_OK)
        describe_settings(key, &report->settings);
    return reason;
}
