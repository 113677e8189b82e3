/* Offers the groups, and manages their keys. */
#include "keys/sessions/provider/groups.h"

#include "keys/sessions/provider/connection.h"

#include <openssl/core_names.h>
#include <openssl/params.h>
#include <openssl/prov_ssl.h>
#include <stdlib.h>
#include <string.h>

#define NEVER (-1) /* as a group's first version of DTLS */

#define OWN_NAME(name, ...) PC_OWN_NAME(name),

static const char *const own_names[] = {PC_EACH_GROUP(OWN_NAME)};

struct generation {
    int selection;
    size_t group; /* PC_GROUP_COUNT until it is set */
};

static bool is_offered(size_t group)
{
    return (pc_session_vault.groups >> group & 1) != 0;
}

bool pc_groups_have(unsigned id)
{
    for (size_t group = 0; group < PC_GROUP_COUNT; group++)
        if (pc_groups[group].id == id)
            return is_offered(group);
    return false;
}

static int offer(size_t number, const char *name, OSSL_CALLBACK *callback, void *argument)
{
    struct pc_group group = pc_groups[number];
    const char *algorithm =
        group.family == PC_GROUP_MONTGOMERY ? group.algorithm : own_names[number];
    bool is_curve = group.family == PC_GROUP_MONTGOMERY || group.family == PC_GROUP_EC;
#define TEXT(key, text)                                                                            \
    OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_##key, (char *)(text), strlen(text))
#define NUMBER(key, value) OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_##key, &(int){(int)(value)})
    const OSSL_PARAM params[] = {
        TEXT(NAME, name),
        TEXT(NAME_INTERNAL, own_names[number]),
        TEXT(ALG, algorithm),
        NUMBER(ID, group.id),
        NUMBER(SECURITY_BITS, group.strength + 1),
        NUMBER(IS_KEM, group.family == PC_GROUP_KEM),
        NUMBER(MIN_TLS, is_curve ? TLS1_VERSION : TLS1_3_VERSION),
        NUMBER(MAX_TLS, 0),
        NUMBER(MIN_DTLS, is_curve ? DTLS1_VERSION : NEVER),
        NUMBER(MAX_DTLS, is_curve ? 0 : NEVER),
        OSSL_PARAM_END,
    };

    return callback(params, argument);
}

int pc_groups_offer(OSSL_CALLBACK *callback, void *argument)
{
    bool is_done = true;

    for (size_t number = 0; number < PC_GROUP_COUNT && is_done; number++) {
        const struct pc_group *group = &pc_groups[number];

        if (is_offered(number))
            is_done = offer(number, group->name, callback, argument);
        /* OpenSSL 3.0 drops the default provider's entry for these, and this name with it. */
        if (is_done && is_offered(number) && group->family == PC_GROUP_MONTGOMERY)
            is_done = offer(number, group->algorithm, callback, argument);
    }
    return is_done;
}

size_t pc_groups_find(const OSSL_PARAM *params)
{
    const OSSL_PARAM *name = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_GROUP_NAME);
    size_t group = 0;

    while (group < PC_GROUP_COUNT && (name == NULL || !pc_has_text(*name, own_names[group])))
        group++;
    return group;
}

static int set_group(struct generation *generation, const OSSL_PARAM *params)
{
    generation->group = pc_groups_find(params);
    return generation->group < PC_GROUP_COUNT;
}

static void *start_generation(void *provider, int selection, const OSSL_PARAM *params)
{
    struct generation *generation = malloc(sizeof *generation);

    (void)provider;
    if (generation != NULL)
        *generation = (struct generation){selection, pc_groups_find(params)};
    return generation;
}

static int copy_group(struct generation *generation, const struct pc_ephemeral *model)
{
    generation->group = model->group;
    return 1;
}

static struct pc_ephemeral *new_key(size_t group)
{
    struct pc_ephemeral *key = group < PC_GROUP_COUNT ? malloc(sizeof *key) : NULL;

    if (key != NULL) {
        key->group = (uint8_t)group;
        key->share_size = key->wrapped_size = 0;
    }
    return key;
}

/* Whoever later got into the vault could unwrap a key that was left behind. */
static void free_key(struct pc_ephemeral *key)
{
    if (key != NULL)
        explicit_bzero(key->wrapped, key->wrapped_size);
    free(key);
}

static void *generate(const struct generation *generation, OSSL_CALLBACK *progress, void *argument)
{
    struct pc_ephemeral *key = new_key(generation->group);

    (void)progress, (void)argument;
    if (key == NULL || (generation->selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == 0)
        return key;
    key->share_size = sizeof key->share;
    key->wrapped_size = sizeof key->wrapped;
    if (PC_CALL(generate, NULL, key->group, key->share, &key->share_size, key->wrapped,
                &key->wrapped_size))
        return key;
    free(key);
    return NULL;
}

/* libssl copies only a key's group. */
static void *copy_key(const struct pc_ephemeral *key, int selection)
{
    return (selection & OSSL_KEYMGMT_SELECT_KEYPAIR) == 0 ? new_key(key->group) : NULL;
}

static int has(const struct pc_ephemeral *key, int selection)
{
    return key != NULL &&
           ((selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) == 0 || key->share_size != 0) &&
           ((selection & OSSL_KEYMGMT_SELECT_PRIVATE_KEY) == 0 || key->wrapped_size != 0);
}

/* The vault checks a share when it uses it. */
static int validate(const struct pc_ephemeral *key, int selection, int depth)
{
    (void)depth;
    return has(key, selection);
}

static int get_params(const struct pc_ephemeral *key, OSSL_PARAM *params)
{
    const struct pc_group *group = &pc_groups[key->group];
    OSSL_PARAM *share = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_GROUP_NAME);
    OSSL_PARAM *strength = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_SECURITY_BITS);
    OSSL_PARAM *bits = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_BITS);

    return (share == NULL || OSSL_PARAM_set_octet_string(share, key->share, key->share_size)) &&
           (name == NULL || OSSL_PARAM_set_utf8_string(name, group->name)) &&
           (strength == NULL || OSSL_PARAM_set_uint(strength, group->strength)) &&
           (bits == NULL || OSSL_PARAM_set_uint(bits, group->bits));
}

/* The vault checks a share in full, but only a refusal here gives the peer the right alert. */
static int set_share(struct pc_ephemeral *key, const OSSL_PARAM *params)
{
    const struct pc_group *group = &pc_groups[key->group];
    const OSSL_PARAM *share = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);

    if (share == NULL)
        return 1;
    bool is_compressed =
        group->family == PC_GROUP_EC && share->data_size == group->share_size / 2 + 1;
    return (share->data_size == group->share_size || is_compressed) &&
           OSSL_PARAM_get_octet_string(share, &(void *){key->share}, sizeof key->share,
                                       &key->share_size);
}

static const OSSL_PARAM *list_params(void)
{
    static const OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0),
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, NULL, 0),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL),
        OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL),
        OSSL_PARAM_END,
    };

    return params;
}

static const char *name_operation(int operation)
{
    (void)operation;
    return PC_EXCHANGE_NAME;
}

const OSSL_DISPATCH pc_ephemeral_manager[] = {
    PC_FUNCTION(KEYMGMT_GEN_INIT, start_generation),
    PC_FUNCTION(KEYMGMT_GEN_SET_TEMPLATE, copy_group),
    PC_FUNCTION(KEYMGMT_GEN_SET_PARAMS, set_group),
    PC_FUNCTION(KEYMGMT_GEN_SETTABLE_PARAMS, list_params),
    PC_FUNCTION(KEYMGMT_GEN, generate),
    PC_FUNCTION(KEYMGMT_GEN_CLEANUP, free),
    PC_FUNCTION(KEYMGMT_DUP, copy_key),
    PC_FUNCTION(KEYMGMT_FREE, free_key),
    PC_FUNCTION(KEYMGMT_HAS, has),
    PC_FUNCTION(KEYMGMT_VALIDATE, validate),
    PC_FUNCTION(KEYMGMT_GET_PARAMS, get_params),
    PC_FUNCTION(KEYMGMT_GETTABLE_PARAMS, list_params),
    PC_FUNCTION(KEYMGMT_SET_PARAMS, set_share),
    PC_FUNCTION(KEYMGMT_SETTABLE_PARAMS, list_params),
    PC_FUNCTION(KEYMGMT_QUERY_OPERATION_NAME, name_operation),
    {0},
};
