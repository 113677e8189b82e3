/* EdDSA, ML-DSA and SLH-DSA signatures. The whole message goes to the vault. */
#include "base/macros.h"
#include "keys/names.h"
#include "keys/openssl/signature.h"

static void *new_context(void *provider, const char *properties)
{
    static const char *const understood[] = {PC_PARAM_INSTANCE, PC_PARAM_CONTEXT_STRING,
                                             PC_PARAM_DETERMINISTIC, NULL};
    static const struct pc_operation_kind kind = {PC_OPERATION_KIND(SIGNATURE), understood};

    (void)properties;
    return pc_operation_new(provider, &kind);
}

static bool note_instance(struct pc_operation *operation, const OSSL_PARAM *param)
{
    static const struct {
        const char *name;
        enum pc_key_type type;
        enum pc_variant variant;
    } instances[] = {
        {"Ed25519", PC_KEY_ED25519, PC_VARIANT_NONE},
        {"Ed25519ctx", PC_KEY_ED25519, PC_VARIANT_CONTEXT},
        {"Ed25519ph", PC_KEY_ED25519, PC_VARIANT_PREHASH},
        {"Ed448", PC_KEY_ED448, PC_VARIANT_NONE},
        {"Ed448ph", PC_KEY_ED448, PC_VARIANT_PREHASH},
    };
    char name[PC_NAME_MAX] = "";

    (void)OSSL_PARAM_get_utf8_string(param, &(char *){name}, sizeof name);
    for (size_t i = 0; i < PC_COUNT(instances); i++)
        if (instances[i].type == operation->key->type &&
            OPENSSL_strcasecmp(name, instances[i].name) == 0) {
            operation->message.variant = instances[i].variant;
            return true;
        }
    return pc_operation_refuse(operation, "an instance of another type of key");
}

static const OSSL_PARAM *find_accepted(struct pc_operation *operation, const OSSL_PARAM params[],
                                       const char *name)
{
    const OSSL_PARAM *param = OSSL_PARAM_locate_const(params, name);

    return param != NULL && pc_operation_lists(operation, name) ? param : NULL;
}

/* Call this only with parameters that the plain context has accepted. */
static bool note_params(struct pc_operation *operation, const OSSL_PARAM params[])
{
    const OSSL_PARAM *instance = find_accepted(operation, params, PC_PARAM_INSTANCE);
    const OSSL_PARAM *context = find_accepted(operation, params, PC_PARAM_CONTEXT_STRING);
    const OSSL_PARAM *deterministic = find_accepted(operation, params, PC_PARAM_DETERMINISTIC);
    struct pc_message_settings *settings = &operation->message;
    int value;

    /* libcrypto takes a number other than 0 or 1 for "yes" in SLH-DSA, and for "no" in ML-DSA. */
    if (deterministic != NULL && OSSL_PARAM_get_int(deterministic, &value)) {
        bool is_on = pc_key_is_slh_dsa(operation->key->type) ? value != 0 : value == 1;
        settings->variant = is_on ? PC_VARIANT_DETERMINISTIC : PC_VARIANT_NONE;
    }
    if (instance != NULL && !note_instance(operation, instance))
        return false;
    return context == NULL ||
           OSSL_PARAM_get_octet_string(context, &(void *){settings->context},
                                       sizeof settings->context, &settings->context_size) ||
           pc_operation_refuse(operation, PC_PARAM_CONTEXT_STRING);
}

static bool set_and_note(struct pc_operation *operation, const OSSL_PARAM params[])
{
    return pc_operation_set_params(operation, params) &&
           (!operation->is_private || note_params(operation, params));
}

/* The instance goes first and alone, since the plain context keeps it even if the rest fails. */
static int set_params(void *context, const OSSL_PARAM params[])
{
    const OSSL_PARAM *instance = find_accepted(context, params, PC_PARAM_INSTANCE);

    return (instance == NULL || set_and_note(context, (OSSL_PARAM[]){*instance, OSSL_PARAM_END})) &&
           set_and_note(context, params);
}

static int start_signing_hash(void *context, void *keydata, const OSSL_PARAM params[])
{
    struct pc_operation *operation = context;
    int result = pc_operation_start(context, OSSL_FUNC_SIGNATURE_SIGN_INIT, true, keydata, params);

    operation->message.takes_hash = true;
    return result > 0 ? note_params(context, params) : result;
}

static int start_signing_message(void *context, void *keydata, const OSSL_PARAM params[])
{
    int result =
        pc_operation_start(context, OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT, true, keydata, params);

    return result > 0 ? note_params(context, params) : result;
}

static int start_digest_signing(void *context, const char *digest_name, void *keydata,
                                const OSSL_PARAM params[])
{
    int result = pc_operation_start_with_digest(context, OSSL_FUNC_SIGNATURE_DIGEST_SIGN_INIT, true,
                                                digest_name, keydata, params);

    return result > 0 ? note_params(context, params) : result;
}

static int sign(void *context, unsigned char *signature, size_t *size, size_t room,
                const unsigned char *input, size_t input_size)
{
    struct pc_operation *operation = context;
    const struct pc_message_settings *settings = &operation->message;
    const struct pc_scheme scheme = {
        .variant = settings->takes_hash ? PC_VARIANT_PREHASHED : settings->variant,
        .is_slow = pc_key_is_slh_dsa(operation->key->type),
    };
    const struct pc_key_job job = {
        &scheme, {input, input_size}, {settings->context, settings->context_size}, signature, size};
    struct pc_failure failure;

    *size = (size_t)EVP_PKEY_get_size(operation->key->public_half);
    if (signature == NULL)
        return 1;
    if (!pc_operation_has_room(operation, room, *size))
        return 0;
    if (settings->takes_hash && settings->variant != PC_VARIANT_PREHASH)
        return pc_operation_refuse(operation, "this instance takes a message, not its hash");
    if (pc_key_pair_use(operation->key, PC_SIGN, &job, &failure) == 0)
        return 1;
    if (failure.reason == PC_KEY_OLD_LIBCRYPTO)
        pc_failed_with(&failure, failure.reason, "%s",
                       scheme.variant != PC_VARIANT_NONE ? PC_PARAM_INSTANCE
                                                         : PC_PARAM_CONTEXT_STRING);
    return pc_raise(operation->provider, &failure);
}

/* A plain EdDSA key has no functions for these, and OpenSSL 3.0 then crashes. */
static int refuse_part(void *context, const unsigned char *data, size_t size)
{
    (void)data, (void)size;
    return pc_operation_refuse(context, "this type of key takes the message in one piece");
}

static int refuse_to_finish(void *context, unsigned char *signature, size_t *size, size_t room)
{
    (void)size;
    return refuse_part(context, signature, room);
}

const OSSL_DISPATCH pc_message_signature_functions[] = {
    PC_COMMON_FUNCTIONS(SIGNATURE, new_context, set_params),
    PC_FUNCTION(SIGNATURE_SIGN_INIT, start_signing_hash),
    PC_FUNCTION(SIGNATURE_SIGN_MESSAGE_INIT, start_signing_message),
    PC_FUNCTION(SIGNATURE_SIGN, sign),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_INIT, start_digest_signing),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN, sign),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_UPDATE, refuse_part),
    PC_FUNCTION(SIGNATURE_DIGEST_SIGN_FINAL, refuse_to_finish),
    PC_FUNCTION(SIGNATURE_VERIFY_INIT, pc_verify_init),
    PC_FUNCTION(SIGNATURE_VERIFY_MESSAGE_INIT, pc_verify_message_init),
    PC_FUNCTION(SIGNATURE_VERIFY, pc_verify),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_INIT, pc_digest_verify_init),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY, pc_digest_verify),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_UPDATE, refuse_part),
    PC_FUNCTION(SIGNATURE_DIGEST_VERIFY_FINAL, refuse_part),
    {0},
};
