/* Passes each call on: to groups.c for a key that libssl made, or else to the default provider. */
#include "keys/sessions/provider/montgomery.h"

#include "keys/sessions/provider/overlay.h"

#include <stdlib.h>

/* A key, a key's generation or an exchange, with the functions of whoever made it. */
struct either {
    struct pc_sessions *provider;
    const struct pc_overlay *curve;
    const OSSL_DISPATCH *functions;
    void *object;
};

static struct pc_overlay curves[PC_MONTGOMERY_COUNT];

/* Gives 0 if the maker has no such function. */
#define PASS_ON(either, id, name, ...)                                                             \
    ((either) != NULL && PC_FIND((either)->functions, id, name) != NULL                            \
         ? PC_FIND((either)->functions, id, name)((either)->object, ##__VA_ARGS__)                 \
         : 0)

static void release(const struct either *either, int id)
{
    if (either != NULL && either->object != NULL)
        ((void (*)(void *))pc_find_function(either->functions, id)->function)(either->object);
}

/* Gives a copy of `model` that holds `object`. The function `id` frees that. */
static struct either *hold(struct either model, void *object, int id)
{
    struct either *either = object != NULL ? malloc(sizeof *either) : NULL;

    model.object = object;
    if (either != NULL)
        *either = model;
    else
        release(&model, id);
    return either;
}

static void *new_key(struct pc_sessions *provider, const struct pc_overlay *curve)
{
    return hold((struct either){provider, curve, curve->beneath, NULL},
                PC_FIND(curve->beneath, KEYMGMT_NEW, keymgmt_new)(provider->default_context),
                OSSL_FUNC_KEYMGMT_FREE);
}

/* Which manager a generation is for shows only later, so both start one. */
struct either_generation {
    struct either ours;
    struct either plain;
    struct either *chosen;
};

static void end_generation(struct either_generation *generation)
{
    if (generation == NULL)
        return;
    release(&generation->ours, OSSL_FUNC_KEYMGMT_GEN_CLEANUP);
    release(&generation->plain, OSSL_FUNC_KEYMGMT_GEN_CLEANUP);
    free(generation);
}

static void *start_generation(struct pc_sessions *provider, const struct pc_overlay *curve,
                              int selection, const OSSL_PARAM *params)
{
    struct either_generation *generation = malloc(sizeof *generation);

    if (generation == NULL)
        return NULL;
    generation->ours = (struct either){provider, curve, pc_ephemeral_manager,
                                       PC_FIND(pc_ephemeral_manager, KEYMGMT_GEN_INIT,
                                               keymgmt_gen_init)(provider, selection, NULL)};
    generation->plain = (struct either){provider, curve, curve->beneath,
                                        PC_FIND(curve->beneath, KEYMGMT_GEN_INIT, keymgmt_gen_init)(
                                            provider->default_context, selection, params)};
    generation->chosen = &generation->plain;
    if (generation->ours.object != NULL && generation->plain.object != NULL)
        return generation;
    end_generation(generation);
    return NULL;
}

static int set_generation_params(struct either_generation *generation, const OSSL_PARAM *params)
{
    if (pc_groups_find(params) < PC_GROUP_COUNT)
        generation->chosen = &generation->ours;
    return PASS_ON(generation->chosen, KEYMGMT_GEN_SET_PARAMS, keymgmt_gen_set_params, params);
}

/* The default provider takes nothing from a template. */
static int set_template(struct either_generation *generation, const struct either *key)
{
    if (key == NULL || key->functions != pc_ephemeral_manager)
        return 1;
    generation->chosen = &generation->ours;
    return PASS_ON(generation->chosen, KEYMGMT_GEN_SET_TEMPLATE, keymgmt_gen_set_template,
                   key->object);
}

static void *generate(const struct either_generation *generation, OSSL_CALLBACK *progress,
                      void *argument)
{
    return hold(*generation->chosen,
                PASS_ON(generation->chosen, KEYMGMT_GEN, keymgmt_gen, progress, argument),
                OSSL_FUNC_KEYMGMT_FREE);
}

static void *copy_key(const struct either *key, int selection)
{
    return hold(*key, PASS_ON(key, KEYMGMT_DUP, keymgmt_dup, selection), OSSL_FUNC_KEYMGMT_FREE);
}

static void free_key(struct either *key)
{
    release(key, OSSL_FUNC_KEYMGMT_FREE);
    free(key);
}

static int has(const struct either *key, int selection)
{
    return PASS_ON(key, KEYMGMT_HAS, keymgmt_has, selection);
}

static int validate(const struct either *key, int selection, int depth)
{
    return PASS_ON(key, KEYMGMT_VALIDATE, keymgmt_validate, selection, depth);
}

static int match(const struct either *key, const struct either *other, int selection)
{
    return key->functions == other->functions &&
           PASS_ON(key, KEYMGMT_MATCH, keymgmt_match, other->object, selection);
}

static int get_params(const struct either *key, OSSL_PARAM *params)
{
    return PASS_ON(key, KEYMGMT_GET_PARAMS, keymgmt_get_params, params);
}

static int set_params(const struct either *key, const OSSL_PARAM *params)
{
    return PASS_ON(key, KEYMGMT_SET_PARAMS, keymgmt_set_params, params);
}

static int import(const struct either *key, int selection, const OSSL_PARAM *params)
{
    return PASS_ON(key, KEYMGMT_IMPORT, keymgmt_import, selection, params);
}

static int export(const struct either *key, int selection, OSSL_CALLBACK *callback, void *argument)
{
    return PASS_ON(key, KEYMGMT_EXPORT, keymgmt_export, selection, callback, argument);
}

#define DEFINE_CURVE(number)                                                                       \
    static void *new_key_##number(void *provider)                                                  \
    {                                                                                              \
        return new_key(provider, &curves[number]);                                                 \
    }                                                                                              \
    static void *start_generation_##number(void *provider, int selection,                          \
                                           const OSSL_PARAM *params)                               \
    {                                                                                              \
        return start_generation(provider, &curves[number], selection, params);                     \
    }                                                                                              \
    static const OSSL_DISPATCH functions_##number[] = {                                            \
        PC_FUNCTION(KEYMGMT_NEW, new_key_##number),                                                \
        PC_FUNCTION(KEYMGMT_GEN_INIT, start_generation_##number),                                  \
        PC_FUNCTION(KEYMGMT_GEN_SET_PARAMS, set_generation_params),                                \
        PC_FUNCTION(KEYMGMT_GEN_SET_TEMPLATE, set_template),                                       \
        PC_FUNCTION(KEYMGMT_GEN, generate),                                                        \
        PC_FUNCTION(KEYMGMT_GEN_CLEANUP, end_generation),                                          \
        PC_FUNCTION(KEYMGMT_DUP, copy_key),                                                        \
        PC_FUNCTION(KEYMGMT_FREE, free_key),                                                       \
        PC_FUNCTION(KEYMGMT_HAS, has),                                                             \
        PC_FUNCTION(KEYMGMT_VALIDATE, validate),                                                   \
        PC_FUNCTION(KEYMGMT_MATCH, match),                                                         \
        PC_FUNCTION(KEYMGMT_GET_PARAMS, get_params),                                               \
        PC_FUNCTION(KEYMGMT_SET_PARAMS, set_params),                                               \
        PC_FUNCTION(KEYMGMT_IMPORT, import),                                                       \
        PC_FUNCTION(KEYMGMT_EXPORT, export),                                                       \
        PC_DEFAULTS(KEYMGMT_GEN_SETTABLE_PARAMS),                                                  \
        PC_DEFAULTS(KEYMGMT_GETTABLE_PARAMS),                                                      \
        PC_DEFAULTS(KEYMGMT_SETTABLE_PARAMS),                                                      \
        PC_DEFAULTS(KEYMGMT_IMPORT_TYPES),                                                         \
        PC_DEFAULTS(KEYMGMT_EXPORT_TYPES),                                                         \
        {0},                                                                                       \
    }

DEFINE_CURVE(0);
DEFINE_CURVE(1);

static struct pc_overlay curves[PC_MONTGOMERY_COUNT] = {{"X25519", .own = functions_0},
                                                        {"X448", .own = functions_1}};

const OSSL_ALGORITHM *pc_montgomery_add_managers(struct pc_sessions *provider,
                                                 OSSL_ALGORITHM *managers)
{
    return pc_overlay_list(provider, OSSL_OP_KEYMGMT, curves, PC_MONTGOMERY_COUNT, managers);
}

/* Its maker is chosen when it gets its key. */
static void *new_exchange(void *provider)
{
    (void)provider;
    return calloc(1, sizeof(struct either));
}

static int init_exchange(struct either *exchange, const struct either *key,
                         const OSSL_PARAM *params)
{
    const OSSL_DISPATCH *functions = pc_ephemeral_exchange;

    if (key->functions != pc_ephemeral_manager) {
        const OSSL_ALGORITHM *beneath =
            pc_overlay_find_beneath(key->provider, OSSL_OP_KEYEXCH, key->curve->name);

        if (beneath == NULL)
            return 0;
        functions = beneath->implementation;
    }
    release(exchange, OSSL_FUNC_KEYEXCH_FREECTX);
    exchange->functions = functions;
    exchange->object =
        PC_FIND(functions, KEYEXCH_NEWCTX, keyexch_newctx)(key->provider->default_context);
    return exchange->object != NULL &&
           PASS_ON(exchange, KEYEXCH_INIT, keyexch_init, key->object, params);
}

static int set_peer(const struct either *exchange, const struct either *peer)
{
    return (exchange->functions == pc_ephemeral_exchange) ==
               (peer->functions == pc_ephemeral_manager) &&
           PASS_ON(exchange, KEYEXCH_SET_PEER, keyexch_set_peer, peer->object);
}

static int derive(const struct either *exchange, unsigned char *secret, size_t *size, size_t room)
{
    return PASS_ON(exchange, KEYEXCH_DERIVE, keyexch_derive, secret, size, room);
}

static void *copy_exchange(const struct either *exchange)
{
    return hold(*exchange, PASS_ON(exchange, KEYEXCH_DUPCTX, keyexch_dupctx),
                OSSL_FUNC_KEYEXCH_FREECTX);
}

static void free_exchange(struct either *exchange)
{
    release(exchange, OSSL_FUNC_KEYEXCH_FREECTX);
    free(exchange);
}

const OSSL_DISPATCH pc_montgomery_exchange[] = {
    PC_FUNCTION(KEYEXCH_NEWCTX, new_exchange),
    PC_FUNCTION(KEYEXCH_INIT, init_exchange),
    PC_FUNCTION(KEYEXCH_SET_PEER, set_peer),
    PC_FUNCTION(KEYEXCH_DERIVE, derive),
    PC_FUNCTION(KEYEXCH_DUPCTX, copy_exchange),
    PC_FUNCTION(KEYEXCH_FREECTX, free_exchange),
    {0},
};
