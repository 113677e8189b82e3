/* Makes, shares and checks key pairs. */
#include "keys/openssl/key_pair.h"

#include "keys/names.h"

#include <openssl/rsa.h>
#include <stdlib.h>
#include <string.h>

/* From RFC 7748. */
#define X448_SIZE         56
#define X448_BASE_POINT   5
#define X25519_BASE_POINT 9

struct pc_key_pair *pc_key_pair_create(enum pc_key_type type, EVP_PKEY *public_half)
{
    struct pc_key_pair *pair = public_half != NULL ? malloc(sizeof *pair) : NULL;

    if (pair == NULL)
        EVP_PKEY_free(public_half);
    else
        *pair = (struct pc_key_pair){.references = 1, .type = type, .public_half = public_half};
    return pair;
}

struct pc_key_pair *pc_key_pair_load(OSSL_LIB_CTX *library, const struct pc_link *link,
                                     pc_ask_passphrase *ask, void *ask_argument,
                                     struct pc_failure *failure)
{
    struct pc_key *key;

    if (pc_key_load_link(link, ask, ask_argument, &key, failure) != 0)
        return NULL;
    EVP_PKEY *public_half = pc_public_half_from_description(library, pc_key_describe(key));
    enum pc_key_type type = pc_key_describe(key)->type;
    struct pc_key_pair *pair = pc_key_pair_create(type, public_half);
    if (pair != NULL) {
        pair->private_half = key;
        return pair;
    }
    pc_key_free(key);
    if (public_half == NULL)
        pc_failed_with(failure, PC_KEY_TYPE_UNSUPPORTED,
                       "%s is %s, which the program's OpenSSL lacks or has no active provider for",
                       link->path, pc_key_type_names[type]);
    else
        pc_failed(failure, PC_KEY_NO_MEMORY);
    return NULL;
}

struct pc_key_pair *pc_key_pair_share(struct pc_key_pair *pair)
{
    if (pair != NULL)
        atomic_fetch_add(&pair->references, 1);
    return pair;
}

void pc_key_pair_release(struct pc_key_pair *pair)
{
    if (pair == NULL || atomic_fetch_sub(&pair->references, 1) != 1)
        return;
    pc_key_free(pair->private_half);
    EVP_PKEY_free(pair->public_half);
    free(pair);
}

int pc_key_pair_use(const struct pc_key_pair *pair, enum pc_key_action action,
                    const struct pc_key_job *job, struct pc_failure *failure)
{
    if (pair->private_half == NULL)
        return pc_failed_with(failure, PC_KEY_BAD_SCHEME, "this is a public key");
    return pc_key_use(pair->private_half, action, job, failure);
}

/* The secret that a key shares with the base point is its public key. */
static int check_by_deriving(const struct pc_key_pair *pair, struct pc_failure *failure)
{
    const unsigned char base[X448_SIZE] = {pair->type == PC_KEY_X448 ? X448_BASE_POINT
                                                                     : X25519_BASE_POINT};
    unsigned char expected[X448_SIZE];
    unsigned char secret[X448_SIZE];
    size_t size = sizeof expected;

    if (!EVP_PKEY_get_raw_public_key(pair->public_half, expected, &size))
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    const struct pc_key_job job = {.input = {base, size}, .output = secret, .size = &size};
    int err = pc_key_pair_use(pair, PC_DERIVE, &job, failure);
    if (err == 0 && memcmp(secret, expected, size) != 0)
        return pc_failed(failure, PC_KEY_MISMATCHED);
    return err;
}

static int check_by_decapsulating(OSSL_LIB_CTX *library, const struct pc_key_pair *pair,
                                  struct pc_failure *failure)
{
    EVP_PKEY_CTX *sender =
        EVP_PKEY_CTX_new_from_pkey(library, pair->public_half, PC_OTHER_PROVIDERS);
    size_t ciphertext_size = (size_t)EVP_PKEY_get_size(pair->public_half);
    unsigned char *ciphertext = malloc(ciphertext_size);
    unsigned char expected[PC_ML_KEM_SECRET_SIZE];
    unsigned char secret[PC_ML_KEM_SECRET_SIZE];
    size_t size = sizeof secret;
    const struct pc_key_job job = {
        &(struct pc_scheme){0}, {ciphertext, ciphertext_size}, .output = secret, .size = &size};

    bool is_ready = sender != NULL && ciphertext != NULL &&
                    EVP_PKEY_encapsulate_init(sender, NULL) > 0 &&
                    EVP_PKEY_encapsulate(sender, ciphertext, &ciphertext_size, expected, &size) > 0;
    int err = is_ready ? pc_key_pair_use(pair, PC_DECRYPT, &job, failure)
                       : pc_failed(failure, PC_KEY_NO_MEMORY);
    if (is_ready && err == 0 && memcmp(secret, expected, sizeof secret) != 0)
        err = pc_failed(failure, PC_KEY_MISMATCHED);
    free(ciphertext);
    EVP_PKEY_CTX_free(sender);
    return err;
}

/* Signs as the verifier expects by default, which for an RSA-PSS key is what the key demands. */
static int check_by_signing(EVP_MD_CTX *verifier, const struct pc_key_pair *pair,
                            unsigned char signature[PC_RESULT_MAX], struct pc_failure *failure)
{
    static const unsigned char text[] = "privcall key check";
    EVP_PKEY_CTX *context = EVP_MD_CTX_get_pkey_ctx(verifier);
    const EVP_MD *hash = EVP_MD_CTX_get0_md(verifier);
    struct pc_scheme scheme = {.padding = pair->type == PC_KEY_RSA ? PC_PADDING_PKCS1 : 0,
                               .is_slow = pc_key_is_slh_dsa(pair->type)};
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t size = PC_RESULT_MAX;
    struct pc_key_job job = {&scheme, {text, sizeof text}, .output = signature, .size = &size};

    if (!pc_key_signs_messages(pair->type)) {
        if (hash == NULL || !EVP_Digest(text, sizeof text, digest, NULL, hash, NULL))
            return pc_failed(failure, PC_KEY_NO_MEMORY);
        scheme.digest = EVP_MD_get_type(hash);
        job.input = (struct pc_span){digest, (size_t)EVP_MD_get_size(hash)};
    }
    if (pair->type == PC_KEY_RSA_PSS) {
        scheme.padding = PC_PADDING_PSS;
        if (EVP_PKEY_CTX_get_rsa_pss_saltlen(context, &scheme.salt_length) <= 0 ||
            scheme.salt_length < 0)
            scheme.salt_length = PC_SALT_AS_LONG_AS_DIGEST;
    }
    int err = pc_key_pair_use(pair, PC_SIGN, &job, failure);
    if (err != 0)
        return err;
    /* SM2's verifier of messages would hash a prefix too. */
    bool is_valid = pair->type == PC_KEY_SM2
                        ? EVP_PKEY_verify_init(context) > 0 &&
                              EVP_PKEY_verify(context, signature, size, digest, job.input.size) > 0
                        : EVP_DigestVerify(verifier, signature, size, text, sizeof text) > 0;
    return is_valid ? 0 : pc_failed(failure, PC_KEY_MISMATCHED);
}

int pc_key_pair_check(OSSL_LIB_CTX *library, const struct pc_key_pair *pair,
                      struct pc_failure *failure)
{
    if (pc_key_only_derives(pair->type))
        return check_by_deriving(pair, failure);
    if (pc_key_is_ml_kem(pair->type))
        return check_by_decapsulating(library, pair, failure);
    EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    unsigned char *signature = malloc(PC_RESULT_MAX); /* too much for a small stack */
    bool is_ready = verifier != NULL && signature != NULL &&
                    EVP_DigestVerifyInit_ex(verifier, NULL, NULL, library, PC_OTHER_PROVIDERS,
                                            pair->public_half, NULL) > 0;
    int err = is_ready ? check_by_signing(verifier, pair, signature, failure)
                       : pc_failed(failure, PC_KEY_NO_MEMORY);
    free(signature);
    EVP_MD_CTX_free(verifier);
    return err;
}
