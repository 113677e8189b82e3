/* libcrypto does all the work, through functions that its older versions have too. */
#include "keys/vault/post_quantum.h"

#include "keys/names.h"

enum pc_reason pc_post_quantum_sign(EVP_PKEY *key, const struct pc_key_request *request,
                                    struct pc_answer *answer)
{
    int is_deterministic = request->scheme.variant == PC_VARIANT_DETERMINISTIC;
    const OSSL_PARAM params[] = {
        OSSL_PARAM_int(PC_PARAM_DETERMINISTIC, &is_deterministic),
        OSSL_PARAM_octet_string(PC_PARAM_CONTEXT_STRING, (void *)request->label.data,
                                request->label.len),
        OSSL_PARAM_END,
    };
    enum pc_reason reason = PC_KEY_OK;

    if (request->scheme.variant != PC_VARIANT_NONE && !is_deterministic)
        return PC_KEY_BAD_SCHEME;
    if (!pc_answer_enlarge(answer, (size_t)EVP_PKEY_get_size(key)))
        return PC_KEY_NO_MEMORY;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    if (signer == NULL)
        return PC_KEY_NO_MEMORY;
    if (EVP_DigestSignInit_ex(signer, NULL, NULL, NULL, NULL, key, params) <= 0)
        reason = PC_KEY_BAD_SCHEME;
    else if (EVP_DigestSign(signer, answer->large, &answer->size, pc_bytes_of(request->input),
                            request->input.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_MD_CTX_free(signer);
    return reason;
}

/* A forged ciphertext of the right size gives a made-up secret, so nothing tells it apart. */
enum pc_reason pc_ml_kem_decapsulate(EVP_PKEY *key, privcall_in ciphertext,
                                     struct pc_answer *answer)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    enum pc_reason reason = PC_KEY_OK;

    if (context == NULL || EVP_PKEY_decapsulate_init(context, NULL) <= 0)
        reason = PC_KEY_NO_MEMORY;
    else if (EVP_PKEY_decapsulate(context, answer->data, &answer->size, pc_bytes_of(ciphertext),
                                  ciphertext.len) <= 0)
        reason = PC_KEY_BAD_INPUT;
    EVP_PKEY_CTX_free(context);
    return reason;
}
