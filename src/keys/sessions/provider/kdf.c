/* libssl passes all of a derivation's parameters at once, and those calls go to the vault. */
#include "keys/sessions/provider/kdf.h"

#include "keys/sessions/protocol.h"
#include "keys/sessions/provider/connection.h"
#include "keys/sessions/provider/overlay.h"
#include "keys/sessions/provider/program.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <stdlib.h>
#include <string.h>

enum {
    TLS13_KDF,
    TLS1_PRF,
    KDF_COUNT
};

static struct pc_overlay overlays[KDF_COUNT];

static _Thread_local struct {
    unsigned char key[PC_RECORD_KEY_MAX];
    size_t key_size;
    const void *plain; /* where the last derivation went, if it came out plain */
} last;

static void forget_key(void)
{
    explicit_bzero(last.key, sizeof last.key);
    last.key_size = 0;
}

bool pc_claim_derived_key(const unsigned char *key, size_t size)
{
    bool is_ours = size == last.key_size && CRYPTO_memcmp(key, last.key, size) == 0;

    if (is_ours)
        forget_key();
    return is_ours;
}

static OSSL_PARAM find(const OSSL_PARAM *params, const char *name)
{
    const OSSL_PARAM *found = OSSL_PARAM_locate_const(params, name);

    return found != NULL ? *found : (OSSL_PARAM){.data = ""};
}

/* The vault refuses 0. */
static uint8_t digest_size(const OSSL_PARAM *params)
{
    OSSL_PARAM name = find(params, OSSL_KDF_PARAM_DIGEST);

    if (pc_has_text(name, "SHA2-256") || pc_has_text(name, "SHA256"))
        return 32;
    return pc_has_text(name, "SHA2-384") || pc_has_text(name, "SHA384") ? 48 : 0;
}

static int derive_beneath(int kdf, void *context, unsigned char *out, size_t size,
                          const OSSL_PARAM *params)
{
    return PC_FIND(overlays[kdf].beneath, KDF_DERIVE, kdf_derive)(context, out, size, params);
}

static int derive_tls13(void *context, unsigned char *out, size_t size, const OSSL_PARAM *params)
{
    if (!pc_is_from_libssl(params))
        return derive_beneath(TLS13_KDF, context, out, size, params);
    OSSL_PARAM key = find(params, OSSL_KDF_PARAM_KEY);
    OSSL_PARAM salt = find(params, OSSL_KDF_PARAM_SALT);
    OSSL_PARAM label = find(params, OSSL_KDF_PARAM_LABEL);
    OSSL_PARAM data = find(params, OSSL_KDF_PARAM_DATA);
    /* An exporter takes two steps. The first comes out plain if its label is one of TLS's own. */
    bool has_plain_key = key.data == last.plain && pc_has_text(label, "exporter");
    int mode = 0;
    int64_t kind;

    last.plain = NULL;
    if (last.key_size != 0 && pc_has_text(label, "key") && data.data_size == 0) {
        forget_key();
        return pc_sessions_raise("an engine or another provider has taken over libssl's cipher");
    }
    if (has_plain_key)
        return derive_beneath(TLS13_KDF, context, out, size, params);
    if (digest_size(params) == 0 ||
        !OSSL_PARAM_get_int(OSSL_PARAM_locate_const(params, OSSL_KDF_PARAM_MODE), &mode))
        return pc_sessions_raise("only SHA-256 and SHA-384 can be used");
    if (mode == EVP_KDF_HKDF_MODE_EXTRACT_ONLY)
        return PC_CALL(extract, NULL, digest_size(params), salt.data, salt.data_size, key.data,
                       key.data_size, out, &(size_t){size});
    if (!PC_CALL(expand, &kind, key.data, key.data_size, label.data, label.data_size, data.data,
                 data.data_size, out, &(size_t){size}))
        return 0;
    if (kind == PC_EXPANDED_PLAIN)
        last.plain = out;
    if (kind == PC_EXPANDED_KEY && size <= sizeof last.key)
        memcpy(last.key, out, last.key_size = size);
    return 1;
}

/* Gives the size of all the parts of the seed, and joins them if `seed` is not NULL. */
static size_t join_seed(const OSSL_PARAM *part, unsigned char *seed)
{
    size_t size = 0;

    for (; (part = OSSL_PARAM_locate_const(part, OSSL_KDF_PARAM_SEED)) != NULL; part++) {
        if (seed != NULL && part->data_size != 0)
            memcpy(seed + size, part->data, part->data_size);
        size += part->data_size;
    }
    return size;
}

static int derive_tls12(void *context, unsigned char *out, size_t size, const OSSL_PARAM *params)
{
    if (!pc_is_from_libssl(params))
        return derive_beneath(TLS1_PRF, context, out, size, params);
    OSSL_PARAM secret = find(params, OSSL_KDF_PARAM_SECRET);
    unsigned char *seed = malloc(join_seed(params, NULL) + 1);

    if (seed == NULL)
        return pc_sessions_raise("out of memory");
    size_t seed_size = join_seed(params, seed);
    bool is_done = PC_CALL(prf, NULL, digest_size(params), secret.data, secret.data_size, seed,
                           seed_size, out, &(size_t){size});
    free(seed);
    return is_done;
}

static void *new_context(int kdf, const struct pc_sessions *provider)
{
    return PC_FIND(overlays[kdf].beneath, KDF_NEWCTX, kdf_newctx)(provider->default_context);
}

static void *new_tls13(void *provider)
{
    return new_context(TLS13_KDF, provider);
}

static void *new_tls12(void *provider)
{
    return new_context(TLS1_PRF, provider);
}

/* A KDF's context is the default provider's own. */
#define KDF_FUNCTIONS(new, derive)                                                                 \
    (const OSSL_DISPATCH[])                                                                        \
    {                                                                                              \
        PC_FUNCTION(KDF_NEWCTX, new), PC_FUNCTION(KDF_DERIVE, derive), PC_DEFAULTS(KDF_DUPCTX),    \
            PC_DEFAULTS(KDF_FREECTX), PC_DEFAULTS(KDF_RESET), PC_DEFAULTS(KDF_GET_CTX_PARAMS),     \
            PC_DEFAULTS(KDF_SET_CTX_PARAMS), PC_DEFAULTS(KDF_GETTABLE_CTX_PARAMS),                 \
            PC_DEFAULTS(KDF_SETTABLE_CTX_PARAMS),                                                  \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static struct pc_overlay overlays[KDF_COUNT] = {
    [TLS13_KDF] = {OSSL_KDF_NAME_TLS1_3_KDF, .own = KDF_FUNCTIONS(new_tls13, derive_tls13)},
    [TLS1_PRF] = {OSSL_KDF_NAME_TLS1_PRF, .own = KDF_FUNCTIONS(new_tls12, derive_tls12)},
};

const OSSL_ALGORITHM *pc_session_kdfs(struct pc_sessions *provider)
{
    static OSSL_ALGORITHM algorithms[KDF_COUNT + 1];

    return pc_overlay_list(provider, OSSL_OP_KDF, overlays, KDF_COUNT, algorithms);
}
