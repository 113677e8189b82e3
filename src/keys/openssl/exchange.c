/* ECDH, X25519 and X448. The vault gives the shared secret, and any KDF runs in the program. */
#include "keys/openssl/exchange.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <string.h>

struct kdf {
    char type[PC_NAME_MAX];
    char digest[PC_NAME_MAX];
    struct pc_span info;
    size_t size;
};

static void *new_context(void *provider)
{
    /* The vault takes only curves with a cofactor of 1, where the two cofactor modes agree. */
    static const char *const understood[] = {
        OSSL_EXCHANGE_PARAM_EC_ECDH_COFACTOR_MODE,
        OSSL_EXCHANGE_PARAM_KDF_TYPE,
        OSSL_EXCHANGE_PARAM_KDF_DIGEST,
        OSSL_EXCHANGE_PARAM_KDF_DIGEST_PROPS,
        OSSL_EXCHANGE_PARAM_KDF_OUTLEN,
        OSSL_EXCHANGE_PARAM_KDF_UKM,
        NULL,
    };
    static const struct pc_operation_kind kind = {PC_OPERATION_KIND(KEYEXCH), understood};

    return pc_operation_new(provider, &kind);
}

static int start(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_KEYEXCH_INIT, true, keydata, params);
}

static int set_peer(void *context, void *peer)
{
    struct pc_operation *operation = context;
    struct pc_keydata *keydata = peer;

    if (keydata->type != operation->key->type)
        return pc_raise_reason(operation->provider, PC_KEY_BAD_INPUT, "a peer of another type");
    const struct pc_plain_key *key = pc_plain_key_of(keydata);
    if (key == NULL)
        return 0;
    int result =
        PC_PLAIN(operation, KEYEXCH_SET_PEER, keyexch_set_peer)(operation->plain, key->data);
    if (result > 0)
        pc_operation_set_peer(operation, keydata->key);
    return result;
}

static bool read_kdf(struct pc_operation *operation, struct kdf *kdf)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_ptr(OSSL_EXCHANGE_PARAM_KDF_UKM, &kdf->info.data, 0),
        OSSL_PARAM_utf8_string(OSSL_EXCHANGE_PARAM_KDF_TYPE, kdf->type, sizeof kdf->type),
        OSSL_PARAM_utf8_string(OSSL_EXCHANGE_PARAM_KDF_DIGEST, kdf->digest, sizeof kdf->digest),
        OSSL_PARAM_size_t(OSSL_EXCHANGE_PARAM_KDF_OUTLEN, &kdf->size),
        OSSL_PARAM_END,
    };

    if (!pc_operation_get_params(operation, params))
        return false;
    kdf->info.size = kdf->info.data != NULL ? params[0].return_size : 0;
    return kdf->type[0] == '\0' || strcmp(kdf->type, OSSL_KDF_NAME_X963KDF) == 0 ||
           pc_operation_refuse(operation, OSSL_EXCHANGE_PARAM_KDF_TYPE);
}

bool pc_encode_point(const struct pc_key_pair *key, struct pc_point *point)
{
    return EVP_PKEY_get_octet_string_param(key->public_half, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY,
                                           point->data, sizeof point->data, &point->size);
}

bool pc_derive_secret(struct pc_operation *operation, struct pc_span peer, struct pc_secret *secret)
{
    const struct pc_key_job job = {.input = peer, .output = secret->data, .size = &secret->size};

    secret->size = sizeof secret->data;
    return pc_operation_use_key(operation, PC_DERIVE, &job);
}

bool pc_run_kdf(const struct pc_operation *operation, const char *name, const char *digest,
                struct pc_span secret, struct pc_span info, unsigned char *output, size_t size)
{
    const OSSL_PARAM params[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)digest, 0),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)secret.data, secret.size),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)info.data, info.size),
        OSSL_PARAM_END,
    };
    EVP_KDF *kdf = EVP_KDF_fetch(operation->provider->library, name, NULL);
    EVP_KDF_CTX *context = kdf != NULL ? EVP_KDF_CTX_new(kdf) : NULL;
    bool is_derived = context != NULL && EVP_KDF_derive(context, output, size, params) > 0;

    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
    return is_derived || pc_raise_reason(operation->provider, PC_KEY_BAD_INPUT, name);
}

static int derive(void *context, unsigned char *output, size_t *size, size_t room)
{
    struct pc_operation *operation = context;
    bool is_ecdh = operation->key->type == PC_KEY_EC;
    struct kdf kdf = {0};
    struct pc_point peer;
    struct pc_secret secret;

    if (is_ecdh && !read_kdf(operation, &kdf))
        return 0;
    bool has_kdf = kdf.type[0] != '\0';
    if (has_kdf && output == NULL) {
        *size = kdf.size;
        return 1;
    }
    if (operation->peer == NULL || !pc_encode_point(operation->peer, &peer))
        return pc_raise_reason(operation->provider, PC_KEY_BAD_INPUT, "there is no peer");
    /* An encoded EC point is a tag and two coordinates, of which the secret has one. */
    size_t whole = has_kdf ? kdf.size : is_ecdh ? peer.size / 2 : peer.size;
    /* ECDH alone cuts the secret to fit. */
    *size = is_ecdh && !has_kdf && output != NULL && room < whole ? room : whole;
    if (output == NULL)
        return 1;
    bool is_derived = pc_operation_has_room(operation, room, *size) &&
                      pc_derive_secret(operation, (struct pc_span){peer.data, peer.size}, &secret);
    if (is_derived && has_kdf)
        is_derived =
            pc_run_kdf(operation, kdf.type, kdf.digest, (struct pc_span){secret.data, secret.size},
                       kdf.info, output, *size);
    else if (is_derived)
        memcpy(output, secret.data, *size);
    OPENSSL_cleanse(&secret, sizeof secret);
    return is_derived;
}

static const OSSL_DISPATCH functions[] = {
    PC_COMMON_FUNCTIONS(KEYEXCH, new_context, pc_operation_set_params),
    PC_FUNCTION(KEYEXCH_INIT, start),
    PC_FUNCTION(KEYEXCH_SET_PEER, set_peer),
    PC_FUNCTION(KEYEXCH_DERIVE, derive),
    {0},
};

const OSSL_ALGORITHM pc_exchanges[] = {
    {PC_EXCHANGE_NAME, "provider=privcall", functions, "key exchange by a key in a vault"},
    {0},
};
