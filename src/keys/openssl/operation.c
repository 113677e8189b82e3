/* An operation's life, and the calls that it passes on to the plain provider's context. */
#include "keys/openssl/operation.h"

#include "keys/openssl/fetch_order.h"

#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>

/* These functions have the same types in each kind of operation, so key exchange's serve. */
#define COMMON(operation, field, name)                                                             \
    OSSL_FUNC_keyexch_##name(pc_find_function((operation)->functions, (operation)->kind->field))

const char *pc_operation_name(enum pc_key_type type, int operation)
{
    bool derives = type == PC_KEY_EC || pc_key_only_derives(type);

    switch (operation) {
    case OSSL_OP_SIGNATURE:
        if (pc_key_signs_messages(type))
            return PC_MESSAGE_SIGNATURE_NAME;
        if (type == PC_KEY_SM2)
            return PC_SM2_SIGNATURE_NAME;
        return type == PC_KEY_EC || pc_key_is_rsa(type) ? PC_SIGNATURE_NAME : NULL;
    case OSSL_OP_ASYM_CIPHER:
        return pc_key_is_rsa(type) || type == PC_KEY_SM2 ? PC_CIPHER_NAME : NULL;
    case OSSL_OP_KEYEXCH:
        return derives ? PC_EXCHANGE_NAME : NULL;
    case OSSL_OP_KEM:
        return derives || pc_key_is_rsa(type) || pc_key_is_ml_kem(type) ? PC_KEM_NAME : NULL;
    default:
        return NULL;
    }
}

void *pc_operation_new(struct pc_provider *provider, const struct pc_operation_kind *kind)
{
    static const OSSL_DISPATCH none[] = {{0}};
    struct pc_operation *operation = malloc(sizeof *operation);

    if (operation != NULL)
        *operation = (struct pc_operation){.provider = provider, .kind = kind, .functions = none};
    return operation;
}

static bool borrows_plain(const struct pc_operation *operation)
{
    return operation->origin != NULL && operation->plain == operation->origin->plain;
}

static void free_plain(struct pc_operation *operation)
{
    if (operation->plain != NULL && !borrows_plain(operation))
        COMMON(operation, free, freectx)(operation->plain);
}

bool pc_operation_own_plain(struct pc_operation *operation)
{
    void *plain = borrows_plain(operation) ? COMMON(operation, duplicate, dupctx)(operation->plain)
                                           : operation->plain;

    if (plain != NULL)
        operation->plain = plain;
    return plain != NULL;
}

static bool borrows_hash(const struct pc_operation *operation)
{
    return operation->origin != NULL && operation->hash == operation->origin->hash;
}

static EVP_MD_CTX *copy_hash(const EVP_MD_CTX *hash)
{
    EVP_MD_CTX *copy = EVP_MD_CTX_new();

    if (copy != NULL && EVP_MD_CTX_copy_ex(copy, hash))
        return copy;
    EVP_MD_CTX_free(copy);
    return NULL;
}

EVP_MD_CTX *pc_operation_own_hash(struct pc_operation *operation)
{
    if (operation->hash != NULL && borrows_hash(operation))
        operation->hash = copy_hash(operation->hash);
    return operation->hash;
}

static void destroy(struct pc_operation *operation)
{
    free_plain(operation);
    if (!borrows_hash(operation))
        EVP_MD_CTX_free(operation->hash);
    pc_key_pair_release(operation->peer);
    pc_key_pair_release(operation->key);
    free(operation);
}

void pc_operation_free(void *context)
{
    struct pc_operation *next = context;

    while (next != NULL && atomic_fetch_sub(&next->copies, 1) == 0) {
        struct pc_operation *operation = next;
        next = operation->origin;
        destroy(operation);
    }
}

struct pc_operation *pc_operation_copy(const struct pc_operation *original,
                                       struct pc_operation *origin)
{
    OSSL_FUNC_keyexch_dupctx_fn *duplicate = COMMON(original, duplicate, dupctx);
    struct pc_operation *copy = duplicate != NULL ? malloc(sizeof *copy) : NULL;

    if (copy == NULL)
        return NULL;
    /* Other threads may be changing the count, so it is not read. */
    memcpy(&copy->origin, &original->origin, sizeof *copy - offsetof(struct pc_operation, origin));
    atomic_init(&copy->copies, 0);
    copy->origin = origin;
    if (origin != NULL)
        origin->copies++;
    pc_key_pair_share(copy->key);
    pc_key_pair_share(copy->peer);
    if (!borrows_plain(copy))
        copy->plain = duplicate(original->plain);
    if (original->hash != NULL && !borrows_hash(copy))
        copy->hash = copy_hash(original->hash);
    if (copy->plain != NULL && (original->hash == NULL || copy->hash != NULL))
        return copy;
    pc_operation_free(copy);
    return NULL;
}

void *pc_operation_duplicate(void *context)
{
    const struct pc_operation *original = context;

    return pc_operation_copy(original, original->origin);
}

int pc_operation_refuse(const struct pc_operation *operation, const char *what)
{
    return pc_raise_reason(operation->provider, PC_KEY_BAD_SCHEME, what);
}

bool pc_operation_use_key(const struct pc_operation *operation, enum pc_key_action action,
                          const struct pc_key_job *job)
{
    const struct pc_scheme *scheme = job->scheme;
    struct pc_failure failure;

    if (pc_key_pair_use(operation->key, action, job, &failure) == 0)
        return true;
    if (failure.reason == PC_KEY_BAD_SCHEME && failure.detail[0] == '\0' && scheme != NULL)
        pc_failed_with(&failure, failure.reason, "digest %s, mgf1-digest %s, pad-mode %d",
                       OBJ_nid2sn(scheme->digest), OBJ_nid2sn(scheme->mask_digest),
                       scheme->padding);
    return pc_raise(operation->provider, &failure);
}

static int lacks_operation(const struct pc_operation *operation)
{
    pc_operation_refuse(operation, "neither does a plain key of its type");
    return PC_NOT_OFFERED;
}

static int make_plain_context(struct pc_operation *operation, const struct pc_plain_key *key,
                              enum pc_key_type type)
{
    const struct pc_operation_kind *kind = operation->kind;
    const OSSL_DISPATCH *functions = pc_plain_functions(key, type, kind->operation);

    if (functions == NULL)
        return lacks_operation(operation);
    const OSSL_DISPATCH *create = pc_find_function(functions, kind->new_context);
    void *provider = OSSL_PROVIDER_get0_provider_ctx(key->provider);
    void *plain = kind->operation == OSSL_OP_SIGNATURE
                      ? OSSL_FUNC_signature_newctx(create)(provider, NULL)
                      : OSSL_FUNC_keyexch_newctx(create)(provider);
    if (plain == NULL)
        return 0;
    free_plain(operation);
    operation->functions = functions;
    operation->plain_provider = provider;
    operation->plain = plain;
    return 1;
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names != NULL && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* A parameter that the plain provider does not list is ignored, as it is for a plain key. */
static bool understands(struct pc_operation *operation, const OSSL_PARAM params[])
{
    for (const OSSL_PARAM *param = params; param != NULL && param->key != NULL; param++)
        if (operation->is_private && !is_among(operation->kind->understood, param->key) &&
            pc_operation_lists(operation, param->key))
            return pc_operation_refuse(operation, param->key);
    return true;
}

static int prepare(struct pc_operation *operation, int id, bool is_private,
                   struct pc_keydata *keydata, const OSSL_PARAM params[], void **plain_key)
{
    *plain_key = NULL;
    if (keydata != NULL) {
        pc_cache_others_first(operation->provider, keydata->type);
        const struct pc_plain_key *key = pc_plain_key_of(keydata);
        int result = key != NULL ? make_plain_context(operation, key, keydata->type) : 0;
        if (result <= 0)
            return result;
        *plain_key = key->data;
        pc_key_pair_release(operation->key);
        operation->key = pc_key_pair_share(keydata->key);
    }
    if (pc_find_function(operation->functions, id)->function == NULL)
        return lacks_operation(operation);
    operation->is_private = is_private;
    return pc_operation_own_plain(operation) && understands(operation, params);
}

int pc_operation_start(struct pc_operation *operation, int id, bool is_private,
                       struct pc_keydata *keydata, const OSSL_PARAM params[])
{
    void *key;
    int result = prepare(operation, id, is_private, keydata, params, &key);

    if (result <= 0)
        return result;
    const OSSL_DISPATCH *start = pc_find_function(operation->functions, id);
    return OSSL_FUNC_keyexch_init(start)(operation->plain, key, params);
}

int pc_operation_start_with_digest(struct pc_operation *operation, int id, bool is_private,
                                   const char *digest_name, struct pc_keydata *keydata,
                                   const OSSL_PARAM params[])
{
    void *key;
    int result = prepare(operation, id, is_private, keydata, params, &key);

    if (result <= 0)
        return result;
    const OSSL_DISPATCH *start = pc_find_function(operation->functions, id);
    return OSSL_FUNC_signature_digest_sign_init(start)(operation->plain, digest_name, key, params);
}

void pc_operation_set_peer(struct pc_operation *operation, struct pc_key_pair *peer)
{
    pc_key_pair_share(peer);
    pc_key_pair_release(operation->peer);
    operation->peer = peer;
}

int pc_operation_get_params(void *context, OSSL_PARAM params[])
{
    struct pc_operation *operation = context;
    OSSL_FUNC_keyexch_get_ctx_params_fn *get = COMMON(operation, get, get_ctx_params);

    return get != NULL && get(operation->plain, params);
}

int pc_operation_set_params(void *context, const OSSL_PARAM params[])
{
    struct pc_operation *operation = context;
    OSSL_FUNC_keyexch_set_ctx_params_fn *set = COMMON(operation, set, set_ctx_params);

    return set != NULL && pc_operation_own_plain(operation) && understands(operation, params)
               ? set(operation->plain, params)
               : 0;
}

/* With no context there is no key, and so no list. */
const OSSL_PARAM *pc_operation_gettable_params(void *context, void *provider)
{
    struct pc_operation *operation = context;
    OSSL_FUNC_keyexch_gettable_ctx_params_fn *list =
        operation != NULL ? COMMON(operation, gettable, gettable_ctx_params) : NULL;

    (void)provider;
    return list != NULL ? list(operation->plain, operation->plain_provider) : NULL;
}

const OSSL_PARAM *pc_operation_settable_params(void *context, void *provider)
{
    struct pc_operation *operation = context;
    OSSL_FUNC_keyexch_settable_ctx_params_fn *list =
        operation != NULL ? COMMON(operation, settable, settable_ctx_params) : NULL;

    (void)provider;
    return list != NULL ? list(operation->plain, operation->plain_provider) : NULL;
}

bool pc_operation_lists(struct pc_operation *operation, const char *param_name)
{
    return OSSL_PARAM_locate_const(pc_operation_settable_params(operation, NULL), param_name) !=
           NULL;
}

bool pc_operation_find_digest(const struct pc_operation *operation, const char *name, int32_t *nid)
{
    *nid = NID_undef;
    if (name[0] == '\0')
        return true;
    EVP_MD *digest = EVP_MD_fetch(operation->provider->library, name, NULL);
    if (digest != NULL)
        *nid = EVP_MD_get_type(digest);
    EVP_MD_free(digest);
    return *nid != NID_undef || pc_operation_refuse(operation, name);
}

bool pc_operation_has_room(const struct pc_operation *operation, size_t room, size_t size)
{
    return room >= size ||
           pc_raise_reason(operation->provider, PC_KEY_BAD_INPUT, "no room for the output");
}
