/* Converts between an EVP_PKEY and the raw bytes of its two halves. */
#include "keys/vault/raw_key.h"

#include "keys/names.h"

#include <openssl/core_names.h>

/* libcrypto has computed the public half itself: EdDSA with a wrong one would give the key away. */
enum pc_reason pc_raw_pack(const EVP_PKEY *key, enum pc_key_type type, struct pc_raw_key *packed)
{
    size_t size = PC_RAW_HALF_MAX;

    *packed = (struct pc_raw_key){.mark = PC_RAW_MARK, .type = (uint8_t)type};
    if (!EVP_PKEY_get_raw_private_key(key, packed->private_half, &size) ||
        !EVP_PKEY_get_raw_public_key(key, packed->public_half, &size))
        return PC_KEY_NO_MEMORY;
    packed->half_size = (uint8_t)size;
    return PC_KEY_OK;
}

EVP_PKEY *pc_raw_unpack(const struct pc_raw_key *packed)
{
    OSSL_PARAM params[] = {
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)packed->private_half,
                                packed->half_size),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)packed->public_half,
                                packed->half_size),
        OSSL_PARAM_END,
    };
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, pc_key_type_names[packed->type], NULL);
    EVP_PKEY *key = NULL;

    if (context != NULL && EVP_PKEY_fromdata_init(context) > 0)
        (void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(context);
    return key;
}
