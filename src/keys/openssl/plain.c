/* Imports a public half into the plain provider, through that provider's own key manager. */
#include "keys/openssl/plain.h"

#include "keys/names.h"

#include <openssl/provider.h>
#include <stdlib.h>
#include <string.h>

static const OSSL_DISPATCH *find_algorithm(const OSSL_PROVIDER *provider, int operation,
                                           const char *first_name)
{
    const OSSL_ALGORITHM *each = OSSL_PROVIDER_query_operation(provider, operation, &(int){0});
    size_t size = strlen(first_name);

    for (; each != NULL && each->algorithm_names != NULL; each++)
        if (strncmp(each->algorithm_names, first_name, size) == 0 &&
            (each->algorithm_names[size] == '\0' || each->algorithm_names[size] == ':'))
            return each->implementation;
    return NULL;
}

const OSSL_DISPATCH *pc_plain_functions(const struct pc_plain_key *key, enum pc_key_type type,
                                        int operation)
{
    OSSL_FUNC_keymgmt_query_operation_name_fn *ask =
        PC_FIND(key->manager, KEYMGMT_QUERY_OPERATION_NAME, keymgmt_query_operation_name);
    const char *name = ask != NULL ? ask(operation) : NULL;

    return find_algorithm(key->provider, operation, name != NULL ? name : pc_key_type_names[type]);
}

static void destroy(struct pc_plain_key *key)
{
    if (key != NULL && key->data != NULL)
        PC_FIND(key->manager, KEYMGMT_FREE, keymgmt_free)(key->data);
    free(key);
}

static int import(const OSSL_PARAM params[], void *argument)
{
    struct pc_plain_key *key = argument;
    OSSL_FUNC_keymgmt_new_fn *create = PC_FIND(key->manager, KEYMGMT_NEW, keymgmt_new);
    OSSL_FUNC_keymgmt_import_fn *fill = PC_FIND(key->manager, KEYMGMT_IMPORT, keymgmt_import);

    if (create == NULL || fill == NULL)
        return 0;
    key->data = create(OSSL_PROVIDER_get0_provider_ctx(key->provider));
    return key->data != NULL && fill(key->data, EVP_PKEY_PUBLIC_KEY, params);
}

static struct pc_plain_key *create(const struct pc_keydata *keydata)
{
    const EVP_PKEY *public_half = pc_keydata_public_half(keydata);
    struct pc_plain_key *key = public_half != NULL ? calloc(1, sizeof *key) : NULL;

    if (key == NULL)
        return NULL;
    key->provider = EVP_PKEY_get0_provider(public_half);
    key->manager = find_algorithm(key->provider, OSSL_OP_KEYMGMT, pc_key_type_names[keydata->type]);
    if (key->manager != NULL && EVP_PKEY_export(public_half, EVP_PKEY_PUBLIC_KEY, import, key))
        return key;
    destroy(key);
    return NULL;
}

const struct pc_plain_key *pc_plain_key_of(struct pc_keydata *keydata)
{
    struct pc_plain_key *key = keydata->plain;

    if (key != NULL)
        return key;
    struct pc_plain_key *made = create(keydata);
    if (made == NULL)
        pc_raise_reason(keydata->provider, PC_KEY_BAD_SCHEME, "the key has no usable public half");
    if (made == NULL || atomic_compare_exchange_strong(&keydata->plain, &key, made))
        return made;
    destroy(made); /* another thread was quicker */
    return key;
}

void pc_plain_key_drop(struct pc_keydata *keydata)
{
    destroy(atomic_exchange(&keydata->plain, NULL));
}
