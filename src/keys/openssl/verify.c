/* Verifying, which the plain provider does alone. */
#include "keys/openssl/signature.h"

int pc_verify_init(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_SIGNATURE_VERIFY_INIT, false, keydata, params);
}

int pc_verify_message_init(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT, false, keydata,
                              params);
}

int pc_verify(void *context, const unsigned char *signature, size_t size,
              const unsigned char *input, size_t input_size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_VERIFY, signature_verify)(operation->plain, signature,
                                                                   size, input, input_size);
}

int pc_digest_verify_init(void *context, const char *digest_name, void *keydata,
                          const OSSL_PARAM params[])
{
    return pc_operation_start_with_digest(context, OSSL_FUNC_SIGNATURE_DIGEST_VERIFY_INIT, false,
                                          digest_name, keydata, params);
}

int pc_digest_verify(void *context, const unsigned char *signature, size_t size,
                     const unsigned char *message, size_t message_size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_DIGEST_VERIFY, signature_digest_verify)(
        operation->plain, signature, size, message, message_size);
}

int pc_verify_recover_init(void *context, void *keydata, const OSSL_PARAM params[])
{
    return pc_operation_start(context, OSSL_FUNC_SIGNATURE_VERIFY_RECOVER_INIT, false, keydata,
                              params);
}

int pc_verify_recover(void *context, unsigned char *digest, size_t *digest_size, size_t room,
                      const unsigned char *signature, size_t size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_VERIFY_RECOVER, signature_verify_recover)(
        operation->plain, digest, digest_size, room, signature, size);
}

int pc_digest_verify_update(void *context, const unsigned char *data, size_t size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_DIGEST_VERIFY_UPDATE,
                    signature_digest_verify_update)(operation->plain, data, size);
}

int pc_digest_verify_final(void *context, const unsigned char *signature, size_t size)
{
    struct pc_operation *operation = context;

    return PC_PLAIN(operation, SIGNATURE_DIGEST_VERIFY_FINAL,
                    signature_digest_verify_final)(operation->plain, signature, size);
}
