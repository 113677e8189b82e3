/* Checks a request against the type of its key, and carries it out. EC keys go to ec.c instead. */
#include "keys/vault/operations.h"

#include "keys/names.h"
#include "keys/vault/eddsa.h"
#include "keys/vault/pkcs1.h"
#include "keys/vault/post_quantum.h"

#include <openssl/rsa.h>
#include <string.h>

#define MAX_PARAMS 6

/* A scheme's numbers go to libcrypto as they are. */
_Static_assert(PC_PADDING_PKCS1 == RSA_PKCS1_PADDING && PC_PADDING_NONE == RSA_NO_PADDING &&
                   PC_PADDING_OAEP == RSA_PKCS1_OAEP_PADDING &&
                   PC_PADDING_X931 == RSA_X931_PADDING && PC_PADDING_PSS == RSA_PKCS1_PSS_PADDING &&
                   PC_PADDING_PKCS1_TLS == RSA_PKCS1_WITH_TLS_PADDING,
               "paddings");
_Static_assert(PC_DIGEST_SHA256 == NID_sha256 && PC_DIGEST_SHA384 == NID_sha384 &&
                   PC_DIGEST_SHA512 == NID_sha512 &&
                   RSA_PSS_SALTLEN_DIGEST == PC_SALT_AS_LONG_AS_DIGEST,
               "digests");

static OSSL_PARAM digest_param(const char *key, int nid)
{
    const char *name = OBJ_nid2sn(nid);

    return OSSL_PARAM_construct_utf8_string(key, (char *)(name != NULL ? name : "unknown"), 0);
}

/* Signatures and ciphers use the same names. The result points into `scheme` and `label`. */
static void make_rsa_params(const struct pc_scheme *scheme, privcall_in label,
                            OSSL_PARAM params[MAX_PARAMS])
{
    bool is_pss = scheme->padding == PC_PADDING_PSS;
    bool is_oaep = scheme->padding == PC_PADDING_OAEP;

    *params++ = OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PAD_MODE, (int *)&scheme->padding);
    if (scheme->digest != NID_undef)
        *params++ = digest_param(OSSL_SIGNATURE_PARAM_DIGEST, scheme->digest);
    if (scheme->mask_digest != NID_undef && (is_pss || is_oaep))
        *params++ = digest_param(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, scheme->mask_digest);
    if (is_pss)
        *params++ =
            OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, (int *)&scheme->salt_length);
    if (is_oaep && label.len != 0)
        *params++ = OSSL_PARAM_construct_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL,
                                                      (void *)label.data, label.len);
    *params = OSSL_PARAM_construct_end();
}

static bool may_sign(const struct pc_scheme *scheme)
{
    if (scheme->padding == PC_PADDING_PSS || scheme->padding == PC_PADDING_X931)
        return scheme->digest != NID_undef;
    return scheme->padding == PC_PADDING_PKCS1;
}

static enum pc_reason prepare_signer(struct pc_lease *lease, const struct pc_scheme *scheme)
{
    OSSL_PARAM params[MAX_PARAMS];

    if (lease->signer != NULL && memcmp(&lease->scheme, scheme, sizeof *scheme) == 0)
        return PC_KEY_OK;
    EVP_PKEY_CTX_free(lease->signer);
    lease->scheme = *scheme;
    lease->signer = EVP_PKEY_CTX_new_from_pkey(NULL, lease->key, NULL);
    if (lease->signer == NULL)
        return PC_KEY_NO_MEMORY;
    make_rsa_params(scheme, (privcall_in){0}, params);
    if (EVP_PKEY_sign_init_ex(lease->signer, params) > 0)
        return PC_KEY_OK;
    EVP_PKEY_CTX_free(lease->signer);
    lease->signer = NULL;
    return PC_KEY_BAD_SCHEME;
}

static enum pc_reason sign_with_rsa(struct pc_lease *lease, const struct pc_key_request *request,
                                    struct pc_answer *answer)
{
    privcall_in input = request->input;

    if (request->scheme.padding == PC_PADDING_NONE || input.len > PC_DIGEST_MAX)
        return PC_KEY_RAW_RSA;
    if (!may_sign(&request->scheme))
        return PC_KEY_BAD_SCHEME;
    enum pc_reason reason = prepare_signer(lease, &request->scheme);
    if (reason == PC_KEY_OK && EVP_PKEY_sign(lease->signer, answer->data, &answer->size,
                                             pc_bytes_of(input), input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    return reason;
}

static enum pc_reason decrypt_as(EVP_PKEY *key, const struct pc_scheme *scheme,
                                 const struct pc_key_request *request, struct pc_answer *answer)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    OSSL_PARAM params[MAX_PARAMS];
    enum pc_reason reason = PC_KEY_OK;

    make_rsa_params(scheme, request->label, params);
    answer->size = sizeof answer->data;
    if (context == NULL)
        reason = PC_KEY_NO_MEMORY;
    else if (EVP_PKEY_decrypt_init_ex(context, params) <= 0)
        reason = PC_KEY_BAD_SCHEME;
    else if (EVP_PKEY_decrypt(context, answer->data, &answer->size, pc_bytes_of(request->input),
                              request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_PKEY_CTX_free(context);
    return reason;
}

/* With the null digest, OAEP has next to no padding to check, and its mask never ends. */
static bool is_unset_or_real_digest(int nid)
{
    if (nid == NID_undef)
        return true;
    const char *name = OBJ_nid2sn(nid);
    EVP_MD *digest = name != NULL ? EVP_MD_fetch(NULL, name, NULL) : NULL;
    bool is_real = digest != NULL && EVP_MD_get_size(digest) > 0;

    EVP_MD_free(digest);
    return is_real;
}

static enum pc_reason decrypt(EVP_PKEY *key, const struct pc_key_request *request,
                              struct pc_answer *answer)
{
    static const struct pc_scheme raw = {.padding = PC_PADDING_NONE};
    int padding = request->scheme.padding;
    struct pc_answer block;

    if (padding == PC_PADDING_NONE)
        return PC_KEY_RAW_RSA;
    if (!is_unset_or_real_digest(request->scheme.digest) ||
        !is_unset_or_real_digest(request->scheme.mask_digest))
        return PC_KEY_BAD_SCHEME;
    if (padding == PC_PADDING_OAEP)
        return decrypt_as(key, &request->scheme, request, answer);
    if (padding != PC_PADDING_PKCS1 && padding != PC_PADDING_PKCS1_TLS)
        return PC_KEY_BAD_SCHEME;
    /* This fails only on what anyone can see: no number, or one that is not below the modulus. */
    enum pc_reason reason =
        request->input.len != 0 ? decrypt_as(key, &raw, request, &block) : PC_KEY_BAD_INPUT;
    if (reason == PC_KEY_OK && !pc_pkcs1_unpad(key, request, &block, answer))
        reason = PC_KEY_NO_MEMORY;
    OPENSSL_cleanse(&block, sizeof block);
    return reason;
}

/* The input is a digest that already covers the signer's identity. */
static enum pc_reason sign_with_sm2(EVP_PKEY *key, const struct pc_key_request *request,
                                    struct pc_answer *answer)
{
    if (request->scheme.variant != PC_VARIANT_NONE)
        return PC_KEY_BAD_SCHEME;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    enum pc_reason reason = PC_KEY_OK;

    if (context == NULL || EVP_PKEY_sign_init(context) <= 0)
        reason = PC_KEY_NO_MEMORY;
    else if (EVP_PKEY_sign(context, answer->data, &answer->size, pc_bytes_of(request->input),
                           request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_PKEY_CTX_free(context);
    return reason;
}

/* libcrypto takes only a point on the curve, and gives a message only if its hash is right. */
static enum pc_reason decrypt_with_sm2(EVP_PKEY *key, const struct pc_key_request *request,
                                       struct pc_answer *answer)
{
    int digest = request->scheme.digest != NID_undef ? request->scheme.digest : NID_sm3;
    const OSSL_PARAM params[] = {digest_param(OSSL_ASYM_CIPHER_PARAM_DIGEST, digest),
                                 OSSL_PARAM_END};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    enum pc_reason reason = PC_KEY_OK;

    /* No message is longer than its ciphertext. */
    if (context == NULL || !pc_answer_enlarge(answer, request->input.len + 1))
        reason = PC_KEY_NO_MEMORY;
    else if (!is_unset_or_real_digest(digest) || EVP_PKEY_decrypt_init_ex(context, params) <= 0)
        reason = PC_KEY_BAD_SCHEME;
    else if (EVP_PKEY_decrypt(context, answer->large, &answer->size, pc_bytes_of(request->input),
                              request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_PKEY_CTX_free(context);
    return reason;
}

/* libcrypto refuses a peer of small order. */
static enum pc_reason derive(const struct pc_lease *lease, privcall_in encoded,
                             struct pc_answer *answer)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, lease->key, NULL);
    EVP_PKEY *peer = EVP_PKEY_new_raw_public_key_ex(NULL, pc_key_type_names[lease->type], NULL,
                                                    pc_bytes_of(encoded), encoded.len);
    bool is_derived = context != NULL && peer != NULL && EVP_PKEY_derive_init(context) > 0 &&
                      EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                      EVP_PKEY_derive(context, answer->data, &answer->size) > 0;

    EVP_PKEY_free(peer);
    EVP_PKEY_CTX_free(context);
    return is_derived ? PC_KEY_OK : PC_KEY_BAD_INPUT;
}

enum pc_reason pc_operate(struct pc_lease *lease, const struct pc_key_request *request,
                          struct pc_answer *answer)
{
    if (request->action == PC_SIGN && pc_key_is_rsa(lease->type))
        return sign_with_rsa(lease, request, answer);
    if (request->action == PC_SIGN && pc_key_is_eddsa(lease->type))
        return pc_eddsa_sign(lease->key, lease->type, request, answer);
    if (request->action == PC_SIGN &&
        (pc_key_is_ml_dsa(lease->type) || pc_key_is_slh_dsa(lease->type)))
        return pc_post_quantum_sign(lease->key, request, answer);
    if (request->action == PC_SIGN && lease->type == PC_KEY_SM2)
        return sign_with_sm2(lease->key, request, answer);
    if (request->action == PC_DECRYPT && lease->type == PC_KEY_SM2)
        return decrypt_with_sm2(lease->key, request, answer);
    if (request->action == PC_DECRYPT && pc_key_is_ml_kem(lease->type))
        return pc_ml_kem_decapsulate(lease->key, request->input, answer);
    if (request->action == PC_DECRYPT && lease->type == PC_KEY_RSA)
        return decrypt(lease->key, request, answer);
    if (request->action == PC_DERIVE && pc_key_only_derives(lease->type))
        return derive(lease, request->input, answer);
    return PC_KEY_BAD_SCHEME;
}
