/* Every operation that OpenSSL has for a key. */
#include "differential.h"

#include <string.h>

EVP_SIGNATURE *algorithm;
EVP_PKEY *stranger;
struct bytes encapsulated;

static EVP_PKEY_CTX *open_context(struct context *context, EVP_PKEY *key)
{
    return context->key = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
}

#define STARTER(name, function, ...)                                                               \
    static int name(struct context *context, EVP_PKEY *key, const OSSL_PARAM params[])             \
    {                                                                                              \
        return function(open_context(context, key), __VA_ARGS__);                                  \
    }

STARTER(start_sign, EVP_PKEY_sign_init_ex, params)
STARTER(start_verify, EVP_PKEY_verify_init_ex, params)
STARTER(start_recover, EVP_PKEY_verify_recover_init_ex, params)
STARTER(start_encrypt, EVP_PKEY_encrypt_init_ex, params)
STARTER(start_decrypt, EVP_PKEY_decrypt_init_ex, params)
STARTER(start_derive, EVP_PKEY_derive_init_ex, params)
STARTER(start_encapsulate, EVP_PKEY_encapsulate_init, params)
STARTER(start_decapsulate, EVP_PKEY_decapsulate_init, params)
#if OPENSSL_VERSION_PREREQ(3, 4)
STARTER(start_auth_encapsulate, EVP_PKEY_auth_encapsulate_init, stranger ? stranger : key, params)
STARTER(start_auth_decapsulate, EVP_PKEY_auth_decapsulate_init, stranger ? stranger : key, params)
STARTER(start_sign_message, EVP_PKEY_sign_message_init, algorithm, params)
STARTER(start_verify_message, EVP_PKEY_verify_message_init, algorithm, params)
STARTER(start_sign_as, EVP_PKEY_sign_init_ex2, algorithm, params)
STARTER(start_verify_as, EVP_PKEY_verify_init_ex2, algorithm, params)
STARTER(start_recover_as, EVP_PKEY_verify_recover_init_ex2, algorithm, params)
#endif

/* The digest is a setting like the others here, though these functions take it apart. */
static const char *digest_in(const OSSL_PARAM params[])
{
    const OSSL_PARAM *digest = OSSL_PARAM_locate_const(params, "digest");

    return digest != NULL ? digest->data : NULL;
}

static int start_digest_sign(struct context *context, EVP_PKEY *key, const OSSL_PARAM params[])
{
    context->digest = EVP_MD_CTX_new();
    return EVP_DigestSignInit_ex(context->digest, &context->key, digest_in(params), NULL, NULL, key,
                                 params);
}

static int start_digest_verify(struct context *context, EVP_PKEY *key, const OSSL_PARAM params[])
{
    context->digest = EVP_MD_CTX_new();
    return EVP_DigestVerifyInit_ex(context->digest, &context->key, digest_in(params), NULL, NULL,
                                   key, params);
}

static int sign(struct context *context, const struct input *in, unsigned char *out, size_t *size)
{
    return EVP_PKEY_sign(context->key, out, size, in->message.data, in->message.size);
}

static int verify(struct context *context, const struct input *in, unsigned char *out, size_t *size)
{
    *size = 0;
    return out == NULL ? 1
                       : EVP_PKEY_verify(context->key, in->made.data, in->made.size,
                                         in->message.data, in->message.size);
}

static int recover(struct context *context, const struct input *in, unsigned char *out,
                   size_t *size)
{
    return EVP_PKEY_verify_recover(context->key, out, size, in->made.data, in->made.size);
}

static int digest_sign(struct context *context, const struct input *in, unsigned char *out,
                       size_t *size)
{
    return EVP_DigestSign(context->digest, out, size, in->message.data, in->message.size);
}

static int digest_verify(struct context *context, const struct input *in, unsigned char *out,
                         size_t *size)
{
    *size = 0;
    return out == NULL ? 1
                       : EVP_DigestVerify(context->digest, in->made.data, in->made.size,
                                          in->message.data, in->message.size);
}

static int sign_in_parts(struct context *context, const struct input *in, unsigned char *out,
                         size_t *size)
{
    size_t half = in->message.size / 2;

    if (out != NULL && (EVP_DigestSignUpdate(context->digest, in->message.data, half) <= 0 ||
                        EVP_DigestSignUpdate(context->digest, in->message.data + half,
                                             in->message.size - half) <= 0))
        return 0;
    return EVP_DigestSignFinal(context->digest, out, size);
}

static int verify_in_parts(struct context *context, const struct input *in, unsigned char *out,
                           size_t *size)
{
    *size = 0;
    if (out == NULL)
        return 1;
    if (EVP_DigestVerifyUpdate(context->digest, in->message.data, in->message.size) <= 0)
        return 0;
    return EVP_DigestVerifyFinal(context->digest, in->made.data, in->made.size);
}

static int encrypt_to(struct context *context, const struct input *in, unsigned char *out,
                      size_t *size)
{
    return EVP_PKEY_encrypt(context->key, out, size, in->message.data, in->message.size);
}

static int decrypt(struct context *context, const struct input *in, unsigned char *out,
                   size_t *size)
{
    return EVP_PKEY_decrypt(context->key, out, size, in->made.data, in->made.size);
}

/* The peer is not validated first, so that a bad one gets as far as it can. */
static int derive(struct context *context, const struct input *in, unsigned char *out, size_t *size)
{
    if (in->peer != NULL && EVP_PKEY_derive_set_peer_ex(context->key, in->peer, 0) <= 0)
        return 0;
    return EVP_PKEY_derive(context->key, out, size);
}

static int encapsulate(struct context *context, const struct input *in, unsigned char *out,
                       size_t *size)
{
    (void)in;
    encapsulated.size = sizeof encapsulated.data;
    return EVP_PKEY_encapsulate(context->key, out, size, encapsulated.data, &encapsulated.size);
}

static int decapsulate(struct context *context, const struct input *in, unsigned char *out,
                       size_t *size)
{
    return EVP_PKEY_decapsulate(context->key, out, size, in->made.data, in->made.size);
}

const struct operation operations[] = {
    {"sign", start_sign, sign, .takes_digest = true},
    {"verify", start_verify, verify, "sign", true},
    {"verify-recover", start_recover, recover, "sign", true},
    {"digest-sign", start_digest_sign, digest_sign, NULL, false},
    {"digest-verify", start_digest_verify, digest_verify, "digest-sign", false},
    {"digest-sign-in-parts", start_digest_sign, sign_in_parts, NULL, false},
    {"digest-verify-in-parts", start_digest_verify, verify_in_parts, "digest-sign", false},
    {"encrypt", start_encrypt, encrypt_to, NULL, false},
    {"decrypt", start_decrypt, decrypt, "encrypt", false},
    {"derive", start_derive, derive, NULL, false},
    {"encapsulate", start_encapsulate, encapsulate, NULL, false},
    {"decapsulate", start_decapsulate, decapsulate, "encapsulate", false},
#if OPENSSL_VERSION_PREREQ(3, 4)
    {"auth-encapsulate", start_auth_encapsulate, encapsulate, NULL, false},
    {"auth-decapsulate", start_auth_decapsulate, decapsulate, "auth-encapsulate", false},
    {"sign-message", start_sign_message, sign, NULL, false},
    {"verify-message", start_verify_message, verify, "sign-message", false},
    {"sign-as", start_sign_as, sign, NULL, true},
    {"verify-as", start_verify_as, verify, "sign-as", true},
    {"verify-recover-as", start_recover_as, recover, "sign-as", true},
#endif
    {0},
};
