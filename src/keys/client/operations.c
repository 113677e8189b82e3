#include "keys/client/operations.h"

#include "key_vault.h"
#include "keys/scheme.h"

#include <openssl/rsa.h>
#include <string.h>

#define X448_SIZE 56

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
                          job->input.data, job->input.size, job->label.data, job->label.size,
                          job->output, job->size);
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

static int call_derive(struct privcall_vault *vault, int64_t *result, struct pc_bytes sealed,
                       void *arguments)
{
    const struct call *call = arguments;
    const struct pc_job *job = call->job;

    *job->size = call->room;
    return key_vault_derive(vault, result, sealed.data, sealed.size, job->input.data,
                            job->input.size, job->output, job->size);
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

bool pc_key_derive(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure)
{
    return run(call_derive, key, job, failure);
}

/* The secret that a key shares with the base point is its public key. */
static bool check_by_deriving(struct pc_key *key, struct pc_failure *failure)
{
    const unsigned char base[X448_SIZE] = {key->type == PC_KEY_X448 ? 5 : 9};
    unsigned char expected[X448_SIZE];
    unsigned char secret[X448_SIZE];
    size_t size = sizeof expected;

    if (!EVP_PKEY_get_raw_public_key(key->public_half, expected, &size))
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    const struct pc_job job = {.input = {base, size}, .output = secret, .size = &size};
    return pc_key_derive(key, &job, failure) &&
           (memcmp(secret, expected, size) == 0 || pc_failed(failure, PC_KEY_MISMATCHED));
}

/* Signs as the verifier expects by default, which for an RSA-PSS key is what the key demands. */
static bool check_with(EVP_MD_CTX *verifier, struct pc_key *key, struct pc_failure *failure)
{
    static const unsigned char text[] = "privcall key check";
    EVP_PKEY_CTX *context = EVP_MD_CTX_get_pkey_ctx(verifier);
    const EVP_MD *hash = EVP_MD_CTX_get0_md(verifier);
    struct pc_scheme scheme = {0};
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned char signature[PC_RSA_MAX_BYTES];
    size_t size = sizeof signature;
    struct pc_job job = {&scheme, {text, sizeof text}, .output = signature, .size = &size};

    if (!pc_key_signs_whole_messages(key->type)) {
        if (hash == NULL || !EVP_Digest(text, sizeof text, digest, NULL, hash, NULL))
            return pc_failed(failure, PC_KEY_NO_MEMORY);
        scheme.digest = EVP_MD_get_type(hash);
        job.input = (struct pc_bytes){digest, (size_t)EVP_MD_get_size(hash)};
    }
    scheme.padding = key->type == PC_KEY_RSA ? RSA_PKCS1_PADDING : 0;
    if (key->type == PC_KEY_RSA_PSS) {
        scheme.padding = RSA_PKCS1_PSS_PADDING;
        if (EVP_PKEY_CTX_get_rsa_pss_saltlen(context, &scheme.salt_length) <= 0 ||
            scheme.salt_length < 0)
            scheme.salt_length = RSA_PSS_SALTLEN_DIGEST;
    }
    return pc_key_sign(key, &job, failure) &&
           (EVP_DigestVerify(verifier, signature, size, text, sizeof text) > 0 ||
            pc_failed(failure, PC_KEY_MISMATCHED));
}

bool pc_key_check(struct pc_key *key, struct pc_failure *failure)
{
    if (pc_key_only_derives(key->type))
        return check_by_deriving(key, failure);
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    bool is_ready =
        verifier != NULL && EVP_DigestVerifyInit_ex(verifier, NULL, NULL, key->library,
                                                    PC_OTHER_PROVIDERS, key->public_half, NULL) > 0;
    bool is_valid =
        is_ready ? check_with(verifier, key, failure) : pc_failed(failure, PC_KEY_NO_MEMORY);
    EVP_MD_CTX_free(verifier);
    return is_valid;
}
