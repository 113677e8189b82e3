#include "keys/client/operations.h"

#include "key_vault.h"
#include "keys/scheme.h"

#include <openssl/rsa.h>
#include <openssl/sha.h>

struct call {
    const struct pc_job *job;
    size_t room;
};

static int call_sign(struct privcall_vault *vault, int64_t *result, struct pc_bytes sealed,
                     void *arguments)
{
    const struct call *call = arguments;
    const struct pc_job *job = call->job;

    *job->size = call->room;
    return key_vault_sign(vault, result, sealed.data, sealed.size, job->scheme, sizeof *job->scheme,
                          job->input.data, job->input.size, job->output, job->size);
}

static int call_decrypt(struct privcall_vault *vault, int64_t *result, struct pc_bytes sealed,
                        void *arguments)
{
    const struct call *call = arguments;
    const struct pc_job *job = call->job;

    *job->size = call->room;
    return key_vault_decrypt(vault, result, sealed.data, sealed.size, job->scheme,
                             sizeof *job->scheme, job->input.data, job->input.size, job->label.data,
                             job->label.size, job->output, job->size);
}

static bool run(pc_key_stub *stub, struct pc_key *key, const struct pc_job *job,
                struct pc_failure *failure)
{
    /* Callers that do not know their room say SIZE_MAX. */
    struct call call = {job, *job->size < PC_RSA_MAX_BYTES ? *job->size : PC_RSA_MAX_BYTES};

    return pc_key_call(key, stub, &call, failure);
}

bool pc_key_sign(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure)
{
    return run(call_sign, key, job, failure);
}

bool pc_key_decrypt(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure)
{
    return run(call_decrypt, key, job, failure);
}

bool pc_key_check(struct pc_key *key, struct pc_failure *failure)
{
    static const unsigned char text[] = "privcall key check";
    bool is_whole = pc_key_signs_whole_messages(key->type);
    const struct pc_scheme scheme = {.padding = key->type == PC_KEY_RSA ? RSA_PKCS1_PADDING : 0,
                                     .digest = is_whole ? NID_undef : NID_sha256};
    unsigned char digest[SHA256_DIGEST_LENGTH];
    unsigned char signature[PC_RSA_MAX_BYTES];
    size_t size = sizeof signature;
    struct pc_job job = {&scheme, {text, sizeof text}, .output = signature, .size = &size};

    if (!is_whole) {
        if (!EVP_Q_digest(key->library, "SHA256", NULL, text, sizeof text, digest, NULL))
            return pc_failed(failure, PC_KEY_NO_MEMORY);
        job.input = (struct pc_bytes){digest, sizeof digest};
    }
    if (!pc_key_sign(key, &job, failure))
        return false;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_valid = context != NULL &&
                    EVP_DigestVerifyInit_ex(context, NULL, is_whole ? NULL : "SHA256", key->library,
                                            PC_OTHER_PROVIDERS, key->public_half, NULL) > 0 &&
                    EVP_DigestVerify(context, signature, size, text, sizeof text) > 0;
    EVP_MD_CTX_free(context);
    return is_valid || pc_failed(failure, PC_KEY_MISMATCHED);
}
