/*
 * Prints a private key as text, showing its public half. Other providers' encoders write the public
 * forms from an export, and fail on the private ones.
 */
#include "keys/names.h"
#include "keys/openssl/algorithms.h"
#include "keys/openssl/keydata.h"

#include <openssl/provider.h>
#include <string.h>

/* Takes parameters too, since the default provider crashes on an RSA key that has nothing else. */
static int does_selection(void *provider, int selection)
{
    (void)provider;
    return pc_includes_private(selection) || (selection & OSSL_KEYMGMT_SELECT_PUBLIC_KEY) == 0;
}

/* The other provider's printer is called directly, since `out` belongs to the program's core. */
struct printing {
    const OSSL_DISPATCH *functions;
    void *provider_context;
    OSSL_CORE_BIO *out;
    int selection;
};

static bool find_printer(const struct pc_keydata *keydata, struct printing *printing)
{
    const OSSL_PROVIDER *home = EVP_PKEY_get0_provider(pc_keydata_public_half(keydata));
    const OSSL_ALGORITHM *all = OSSL_PROVIDER_query_operation(home, OSSL_OP_ENCODER, &(int){0});

    for (const OSSL_ALGORITHM *each = all; each != NULL && each->algorithm_names != NULL; each++)
        if (strcmp(each->algorithm_names, pc_key_type_names[keydata->type]) == 0 &&
            strstr(each->property_definition, "output=text") != NULL)
            printing->functions = each->implementation;
    OSSL_PROVIDER_unquery_operation(home, OSSL_OP_ENCODER, all);
    printing->provider_context = OSSL_PROVIDER_get0_provider_ctx(home);
    return printing->functions != NULL &&
           pc_find_function(printing->functions, OSSL_FUNC_ENCODER_IMPORT_OBJECT)->function != NULL;
}

#define THEIRS(name, ID) PC_FIND(printing->functions, ENCODER_##ID, encoder_##name)

static int print_params(const OSSL_PARAM params[], void *argument)
{
    const struct printing *printing = argument;
    void *context = THEIRS(newctx, NEWCTX)(printing->provider_context);

    if (context == NULL)
        return 0;
    void *key = THEIRS(import_object, IMPORT_OBJECT)(context, EVP_PKEY_PUBLIC_KEY, params);
    int result = key != NULL && THEIRS(encode, ENCODE)(context, printing->out, key, NULL,
                                                       printing->selection, NULL, NULL);
    THEIRS(free_object, FREE_OBJECT)(key);
    THEIRS(freectx, FREECTX)(context);
    return result;
}

static bool print_heading(const struct pc_provider *provider, OSSL_CORE_BIO *out)
{
    OSSL_FUNC_BIO_puts_fn *put = PC_FIND(provider->core, BIO_PUTS, BIO_puts);

    return put != NULL && put(out, "Private-Key: (in a vault)\n") > 0;
}

static int print(void *provider, OSSL_CORE_BIO *out, const void *data, const OSSL_PARAM abstract[],
                 int selection, OSSL_PASSPHRASE_CALLBACK *ask, void *ask_argument)
{
    const struct pc_keydata *keydata = data;
    bool wants_private = pc_includes_private(selection);
    struct printing printing = {.out = out,
                                .selection = wants_private ? EVP_PKEY_PUBLIC_KEY : selection};

    (void)abstract, (void)ask, (void)ask_argument;
    if (pc_keydata_public_half(keydata) == NULL ||
        (wants_private && !pc_keydata_is_private(keydata)) || !find_printer(keydata, &printing))
        return pc_raise_reason(provider, PC_KEY_BAD_SCHEME, "printing this part of the key");
    return (!wants_private || print_heading(provider, out)) &&
           pc_public_half_export(pc_keydata_public_half(keydata), EVP_PKEY_PUBLIC_KEY, print_params,
                                 &printing);
}

/* With no function to import a key, OpenSSL never uses this for other providers' keys. */
static const OSSL_DISPATCH printer[] = {
    PC_FUNCTION(ENCODER_NEWCTX, pc_codec_new),
    PC_FUNCTION(ENCODER_FREECTX, pc_codec_free),
    PC_FUNCTION(ENCODER_DOES_SELECTION, does_selection),
    PC_FUNCTION(ENCODER_ENCODE, print),
    {0},
};

#define ALGORITHM(type, names)                                                                     \
    {names, "provider=privcall,output=text", printer, "prints a linked key"},

const OSSL_ALGORITHM pc_encoders[] = {PC_EACH_KEY_TYPE(ALGORITHM){0}};
