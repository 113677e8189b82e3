/* Sends a context whose key is wrapped to record.c, and any other to the default provider. */
#include "keys/sessions/provider/cipher.h"

#include "keys/sessions/provider/kdf.h"
#include "keys/sessions/provider/overlay.h"
#include "keys/sessions/provider/program.h"
#include "keys/sessions/provider/record.h"

#include <openssl/core_names.h>
#include <stdlib.h>
#include <string.h>

struct session_cipher {
    bool has_wrapped_key;
    struct pc_record_state state;
    const OSSL_DISPATCH *functions; /* the default provider's */
    void *context;
};

static struct pc_overlay overlays[PC_RECORD_CIPHER_COUNT];

#define BENEATH(cipher, id, name) PC_FIND((cipher)->functions, CIPHER_##id, cipher_##name)

static void free_cipher(struct session_cipher *cipher)
{
    if (cipher == NULL)
        return;
    if (cipher->context != NULL)
        BENEATH(cipher, FREECTX, freectx)(cipher->context);
    explicit_bzero(cipher, sizeof *cipher);
    free(cipher);
}

/* Gives a copy of `model` with this context of the default provider's, which may be NULL. */
static void *adopt(const struct session_cipher *model, void *context)
{
    struct session_cipher *cipher = context != NULL ? malloc(sizeof *cipher) : NULL;

    if (cipher != NULL) {
        *cipher = *model;
        cipher->context = context;
    } else if (context != NULL) {
        BENEATH(model, FREECTX, freectx)(context);
    }
    return cipher;
}

static void *new_cipher(const struct pc_sessions *provider, enum pc_record_cipher kind)
{
    const struct session_cipher model = {.state.record.key.cipher = kind,
                                         .functions = overlays[kind].beneath};

    return adopt(&model, BENEATH(&model, NEWCTX, newctx)(provider->default_context));
}

static void *copy_cipher(const struct session_cipher *cipher)
{
    OSSL_FUNC_cipher_dupctx_fn *copy = BENEATH(cipher, DUPCTX, dupctx);

    return copy != NULL ? adopt(cipher, copy(cipher->context)) : NULL;
}

/*
 * Every key is noted, since a TLS 1.2 key shows itself only later: libssl sets its salt, and then
 * the protocol's version, which nothing else sets.
 */
static int init(struct session_cipher *cipher, bool is_sending, const unsigned char *key,
                size_t key_size, const unsigned char *nonce, size_t nonce_size,
                const OSSL_PARAM *params)
{
    struct pc_record_key *noted = &cipher->state.record.key;

    cipher->state.record.is_sending = is_sending;
    if (key != NULL && key_size == pc_record_key_size(noted->cipher)) {
        *noted = (struct pc_record_key){.cipher = noted->cipher};
        memcpy(noted->wrapped, key, key_size);
        cipher->has_wrapped_key = pc_claim_derived_key(key, key_size);
    }
    if (cipher->has_wrapped_key)
        return pc_record_init(&cipher->state, nonce, nonce_size) &&
               pc_record_set_params(&cipher->state, params);
    return (is_sending ? BENEATH(cipher, ENCRYPT_INIT, encrypt_init)
                       : BENEATH(cipher, DECRYPT_INIT, decrypt_init))(
        cipher->context, key, key_size, nonce, nonce_size, params);
}

static int set_params(struct session_cipher *cipher, const OSSL_PARAM *params)
{
    struct pc_record_key *noted = &cipher->state.record.key;

    if (cipher->has_wrapped_key)
        return pc_record_set_params(&cipher->state, params);
    const OSSL_PARAM *salt = OSSL_PARAM_locate_const(params, OSSL_CIPHER_PARAM_AEAD_TLS1_IV_FIXED);
    if (salt != NULL && salt->data != NULL && salt->data_size == PC_RECORD_SALT_SIZE) {
        memcpy(noted->wrapped + pc_record_key_size(noted->cipher), salt->data, PC_RECORD_SALT_SIZE);
        noted->has_salt = true;
    }
    cipher->has_wrapped_key =
        noted->has_salt &&
        pc_is_from_libssl(OSSL_PARAM_locate_const(params, OSSL_CIPHER_PARAM_TLS_VERSION));
    return BENEATH(cipher, SET_CTX_PARAMS, set_ctx_params)(cipher->context, params);
}

static int get_params(struct session_cipher *cipher, OSSL_PARAM *params)
{
    return (cipher->has_wrapped_key && pc_record_get_param(&cipher->state, params)) ||
           BENEATH(cipher, GET_CTX_PARAMS, get_ctx_params)(cipher->context, params);
}

static int update(struct session_cipher *cipher, unsigned char *out, size_t *made, size_t room,
                  const unsigned char *in, size_t size)
{
    return cipher->has_wrapped_key
               ? pc_record_update(&cipher->state, out, made, room, in, size)
               : BENEATH(cipher, UPDATE, update)(cipher->context, out, made, room, in, size);
}

static int final(struct session_cipher *cipher, unsigned char *out, size_t *made, size_t room)
{
    return cipher->has_wrapped_key
               ? pc_record_final(&cipher->state, made)
               : BENEATH(cipher, FINAL, final)(cipher->context, out, made, room);
}

/* libssl never calls this. */
static int cipher_at_once(struct session_cipher *cipher, unsigned char *out, size_t *made,
                          size_t room, const unsigned char *in, size_t size)
{
    return !cipher->has_wrapped_key &&
           BENEATH(cipher, CIPHER, cipher)(cipher->context, out, made, room, in, size);
}

static int init_to_encrypt(void *cipher, const unsigned char *key, size_t key_size,
                           const unsigned char *nonce, size_t nonce_size, const OSSL_PARAM *params)
{
    return init(cipher, true, key, key_size, nonce, nonce_size, params);
}

static int init_to_decrypt(void *cipher, const unsigned char *key, size_t key_size,
                           const unsigned char *nonce, size_t nonce_size, const OSSL_PARAM *params)
{
    return init(cipher, false, key, key_size, nonce, nonce_size, params);
}

#define DEFINE_CIPHER(kind)                                                                        \
    static void *new_##kind(void *provider)                                                        \
    {                                                                                              \
        return new_cipher(provider, PC_RECORD_##kind);                                             \
    }                                                                                              \
    static const OSSL_DISPATCH functions_##kind[] = {                                              \
        PC_FUNCTION(CIPHER_NEWCTX, new_##kind),                                                    \
        PC_FUNCTION(CIPHER_DUPCTX, copy_cipher),                                                   \
        PC_FUNCTION(CIPHER_FREECTX, free_cipher),                                                  \
        PC_FUNCTION(CIPHER_ENCRYPT_INIT, init_to_encrypt),                                         \
        PC_FUNCTION(CIPHER_DECRYPT_INIT, init_to_decrypt),                                         \
        PC_FUNCTION(CIPHER_UPDATE, update),                                                        \
        PC_FUNCTION(CIPHER_FINAL, final),                                                          \
        PC_FUNCTION(CIPHER_CIPHER, cipher_at_once),                                                \
        PC_FUNCTION(CIPHER_GET_CTX_PARAMS, get_params),                                            \
        PC_FUNCTION(CIPHER_SET_CTX_PARAMS, set_params),                                            \
        PC_DEFAULTS(CIPHER_GET_PARAMS),                                                            \
        PC_DEFAULTS(CIPHER_GETTABLE_PARAMS),                                                       \
        PC_DEFAULTS(CIPHER_GETTABLE_CTX_PARAMS),                                                   \
        PC_DEFAULTS(CIPHER_SETTABLE_CTX_PARAMS),                                                   \
        {0},                                                                                       \
    }

DEFINE_CIPHER(AES_128_GCM);
DEFINE_CIPHER(AES_256_GCM);
DEFINE_CIPHER(CHACHA20_POLY1305);

#define OVERLAY(kind) [PC_RECORD_##kind] = {PC_RECORD_NAME_##kind, .own = functions_##kind}

static struct pc_overlay overlays[PC_RECORD_CIPHER_COUNT] = {
    OVERLAY(AES_128_GCM), OVERLAY(AES_256_GCM), OVERLAY(CHACHA20_POLY1305)};

const OSSL_ALGORITHM *pc_session_ciphers(struct pc_sessions *provider)
{
    static OSSL_ALGORITHM algorithms[PC_RECORD_CIPHER_COUNT + 1];

    return pc_overlay_list(provider, OSSL_OP_CIPHER, overlays, PC_RECORD_CIPHER_COUNT, algorithms);
}
