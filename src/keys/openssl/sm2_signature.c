/*
 * SM2 signs a digest as ECDSA does, but hashes a prefix before the message. That is the "Z" of
 * GB/T 32918.2: a hash of the signer's name, the curve and the public key. libcrypto exports no
 * function for it.
 */
#include "keys/names.h"
#include "keys/openssl/signature.h"

#include <openssl/prov_ssl.h>
#include <string.h>

#define NUMBER_SIZE 32

/* From RFC 8998. */
#define NAME_IN_TLS "TLSv1.3+GM+Cipher+Suite"
#define USUAL_NAME  "1234567812345678"

static void *new_context(void *provider, const char *properties)
{
    static const char *const understood[] = {OSSL_SIGNATURE_PARAM_DIGEST,
                                             OSSL_SIGNATURE_PARAM_DIGEST_SIZE,
                                             OSSL_PKEY_PARAM_DIST_ID, PC_PARAM_TLS_VERSION, NULL};
    static const struct pc_operation_kind kind = {PC_OPERATION_KIND(SIGNATURE), understood};

    (void)properties;
    return pc_operation_new(provider, &kind);
}

static bool hash_number(EVP_MD_CTX *hash, const EVP_PKEY *key, const char *name)
{
    unsigned char bytes[NUMBER_SIZE];
    BIGNUM *number = NULL;
    bool is_hashed = EVP_PKEY_get_bn_param(key, name, &number) &&
                     BN_bn2binpad(number, bytes, sizeof bytes) == sizeof bytes &&
                     EVP_DigestUpdate(hash, bytes, sizeof bytes);

    BN_free(number);
    return is_hashed;
}

static bool hash_point(EVP_MD_CTX *hash, const EVP_PKEY *key, const char *name)
{
    unsigned char bytes[1 + 2 * NUMBER_SIZE];
    size_t size;

    return EVP_PKEY_get_octet_string_param(key, name, bytes, sizeof bytes, &size) &&
           size == sizeof bytes && EVP_DigestUpdate(hash, bytes + 1, size - 1);
}

/* A name that is too long for its two bytes of length fails later, in the plain context. */
static bool set_name(struct pc_operation *operation, const void *name, size_t size)
{
    const unsigned char bits[] = {(unsigned char)(size >> 5), (unsigned char)(size << 3)};
    EVP_PKEY *key = EVP_PKEY_dup(operation->key->public_half);
    EVP_MD_CTX *hash = operation->hash;
    bool is_set =
        key != NULL &&
        EVP_PKEY_set_utf8_string_param(key, OSSL_PKEY_PARAM_EC_POINT_CONVERSION_FORMAT,
                                       OSSL_PKEY_EC_POINT_CONVERSION_FORMAT_UNCOMPRESSED) &&
        EVP_DigestInit_ex2(hash, NULL, NULL) &&
        EVP_MD_get_size(EVP_MD_CTX_get0_md(hash)) == PC_SM3_SIZE &&
        EVP_DigestUpdate(hash, bits, sizeof bits) && EVP_DigestUpdate(hash, name, size) &&
        hash_number(hash, key, OSSL_PKEY_PARAM_EC_A) &&
        hash_number(hash, key, OSSL_PKEY_PARAM_EC_B) &&
        hash_point(hash, key, OSSL_PKEY_PARAM_EC_GENERATOR) &&
        hash_point(hash, key, OSSL_PKEY_PARAM_PUB_KEY) &&
        EVP_DigestFinal_ex(hash, operation->sm2_prefix, NULL);

    EVP_PKEY_free(key);
    return is_set || pc_operation_refuse(operation, OSSL_PKEY_PARAM_DIST_ID);
}

static bool restart_hash(struct pc_operation *operation)
{
    return EVP_DigestInit_ex2(operation->hash, NULL, NULL) &&
           EVP_DigestUpdate(operation->hash, operation->sm2_prefix, PC_SM3_SIZE);
}

/* Call this only with parameters that the plain context has accepted. */
static bool note_name(struct pc_operation *operation, const OSSL_PARAM params[])
{
    const OSSL_PARAM *name = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_DIST_ID);
    const OSSL_PARAM *tls = OSSL_PARAM_locate_const(params, PC_PARAM_TLS_VERSION);
    unsigned version;

    if (name != NULL)
        return set_name(operation, name->data, name->data_size) && restart_hash(operation);
    if (tls != NULL && pc_operation_lists(operation, PC_PARAM_TLS_VERSION) &&
        OSSL_PARAM_get_uint(tls, &version) && version == TLS1_3_VERSION)
        return set_name(operation, NAME_IN_TLS, strlen(NAME_IN_TLS)) && restart_hash(operation);
    return true;
}

static int set_params(void *context, const OSSL_PARAM params[])
{
    struct pc_operation *operation = context;

    return pc_operation_set_params(operation, params) &&
           (operation->hash == NULL || note_name(operation, params));
}

/* With no keydata, the name stays as it was. */
static int start_signing(void *context, const char *digest_name, void *keydata,
                         const OSSL_PARAM params[])
{
    int result = pc_operation_start_with_digest(context, OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, true,
                                                digest_name, keydata, params);

    if (result <= 0)
        return result;
    /* OpenSSL 4.0 brought both this parameter and a default name. */
    const char *name = pc_operation_lists(context, PC_PARAM_TLS_VERSION) ? USUAL_NAME : "";
    return pc_start_hash(context, params) &&
           (keydata == NULL || set_name(context, name, strlen(name))) && restart_hash(context) &&
           note_name(context, params);
}

/* The plain context checks the name at its first update, and takes no other from then on. */
static int update_signing(void *context, const unsigned char *data, size_t size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_DIGEST_SIGN_UPDATE,
                    signature_digest_sign_update)(operation->plain, data, 0) &&
           pc_digest_sign_update(operation, data, size);
}

static int finish_signing(void *context, unsigned char *signature, size_t *size, size_t room)
{
    return (signature == NULL || update_signing(context, NULL, 0)) &&
           pc_digest_sign_final(context, signature, size, room);
}

const OSSL_DISPATCH pc_sm2_signature_functions[] = {
    PC_COMMON_FUNCTIONS(SIGNATURE, new_context, set_params),
    PC_FUNCTION(SIGNATURE_SIGN_INIT, pc_sign_init),
    PC_FUNCTION(SIGNATURE_SIGN, pc_sign),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, start_signing),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_UPDATE, update_signing),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_FINAL, finish_signing),
    PC_FUNCTION(SIGNATURE_VERIFY_INIT, pc_verify_init),
    PC_FUNCTION(SIGNATURE_VERIFY, pc_verify),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, pc_digest_verify_init),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_UPDATE, pc_digest_verify_update),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_FINAL, pc_digest_verify_final),
    {0},
};
