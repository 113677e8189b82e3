#include "keys/scheme.h"

#include <openssl/core_names.h>
#include <openssl/objects.h>
#include <openssl/rsa.h>

const char *const pc_key_type_names[PC_KEY_TYPE_COUNT] = {"RSA",     "EC",     "ED25519", "ED448",
                                                          "RSA-PSS", "X25519", "X448"};

static OSSL_PARAM digest_param(const char *key, int nid)
{
    const char *name = OBJ_nid2sn(nid);

    return OSSL_PARAM_construct_utf8_string(key, (char *)(name != NULL ? name : "unknown"), 0);
}

/* Signatures and ciphers give these parameters the same names. */
void pc_scheme_to_params(const struct pc_scheme *scheme, const void *label, size_t label_size,
                         OSSL_PARAM params[PC_SCHEME_PARAMS])
{
    bool is_pss = scheme->padding == RSA_PKCS1_PSS_PADDING;
    bool is_oaep = scheme->padding == RSA_PKCS1_OAEP_PADDING;

    *params++ = OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PAD_MODE, (int *)&scheme->padding);
    if (scheme->digest != NID_undef)
        *params++ = digest_param(OSSL_SIGNATURE_PARAM_DIGEST, scheme->digest);
    if (scheme->mask_digest != NID_undef && (is_pss || is_oaep))
        *params++ = digest_param(OSSL_SIGNATURE_PARAM_MGF1_DIGEST, scheme->mask_digest);
    if (is_pss)
        *params++ =
            OSSL_PARAM_construct_int(OSSL_SIGNATURE_PARAM_PSS_SALTLEN, (int *)&scheme->salt_length);
    if (is_oaep && label_size != 0)
        *params++ = OSSL_PARAM_construct_octet_string(OSSL_ASYM_CIPHER_PARAM_OAEP_LABEL,
                                                      (void *)label, label_size);
    *params = OSSL_PARAM_construct_end();
}
