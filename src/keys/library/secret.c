/* The secrets of <privcall/keys.h>. */
#include "keys/client/secret.h"

#include "base/error.h"
#include "keys/library/error.h"

#include <endian.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#define CLOCK_SKEW_SECONDS 60 /* as in other implementations of Fernet */

typedef int secret_loader(const char *source, enum privcall_secret_kind kind,
                          struct privcall_secret **secret, struct pc_failure *failure);

static int load(struct privcall_secret **secret, secret_loader *loader,
                enum privcall_secret_kind kind, const char *source)
{
    struct pc_failure failure;

    if (secret != NULL)
        *secret = NULL;
    if (secret == NULL || source == NULL)
        return pc_fail(EINVAL, "the secret, or its path or name, is NULL");
    if (kind < PRIVCALL_HMAC || kind > PRIVCALL_AES_GCM)
        return pc_fail(EINVAL, "there is no kind of secret with the number %d", (int)kind);
    return pc_library_result(loader(source, kind, secret, &failure), &failure);
}

int privcall_secret_from_file(struct privcall_secret **secret, enum privcall_secret_kind kind,
                              const char *path)
{
    return load(secret, pc_secret_load_any, kind, path);
}

int privcall_secret_from_env(struct privcall_secret **secret, enum privcall_secret_kind kind,
                             const char *name)
{
    return load(secret, pc_secret_load_variable, kind, name);
}

void privcall_secret_free(struct privcall_secret *secret)
{
    pc_secret_free(secret);
}

/* `enough` is a room that will do. To ask for no more keeps a small call off the service's socket.
 */
static int use(struct privcall_secret *secret, enum privcall_secret_kind kind,
               enum pc_key_action action, struct pc_key_job job, size_t enough)
{
    static const char *const names[] = {
        [PRIVCALL_HMAC] = "HMAC", [PRIVCALL_FERNET] = "Fernet", [PRIVCALL_AES_GCM] = "AES-GCM"};
    struct pc_failure failure;
    size_t *len = job.size;
    size_t size = 0;

    int err = pc_library_check_call(secret, job.input, job.output, len, &size);
    if (err != 0)
        return err;
    if (job.label.data == NULL && job.label.size != 0)
        return pc_fail(EINVAL, "the associated data is NULL");
    if (pc_secret_kind(secret) != kind)
        return pc_fail(EINVAL, "this secret was loaded for %s, and not for %s",
                       names[pc_secret_kind(secret)], names[kind]);
    size = MIN(size, enough);
    job.size = &size;
    err = pc_secret_use(secret, action, &job, &failure);
    *len = err == 0 ? size : err == -ENOSPC ? enough : 0;
    return pc_library_result(err, &failure);
}

/* Gives 0 for a hash that HMAC does not take. */
static size_t mac_size(enum privcall_hash hash)
{
    return hash == PRIVCALL_SHA256   ? 32
           : hash == PRIVCALL_SHA384 ? 48
           : hash == PRIVCALL_SHA512 ? 64
                                     : 0;
}

static int sign(struct privcall_secret *secret, enum pc_key_action action, enum privcall_hash hash,
                struct pc_span data, void *macs, size_t *len)
{
    const struct pc_key_job job = {&(struct pc_scheme){.digest = hash}, data, {0}, macs, len};

    if (mac_size(hash) != 0)
        return use(secret, PRIVCALL_HMAC, action, job,
                   mac_size(hash) * (action == PC_SIGN ? 1 : PC_SECRET_KEYS_MAX));
    if (len != NULL)
        *len = 0;
    return pc_fail(EINVAL, "HMAC takes SHA-256, SHA-384 or SHA-512");
}

int privcall_hmac(struct privcall_secret *secret, enum privcall_hash hash, const void *data,
                  size_t data_len, void *mac, size_t *mac_len)
{
    return sign(secret, PC_SIGN, hash, (struct pc_span){data, data_len}, mac, mac_len);
}

int privcall_hmac_verify(struct privcall_secret *secret, enum privcall_hash hash, const void *data,
                         size_t data_len, const void *mac, size_t mac_len)
{
    struct pc_failure failure;
    size_t size = (size_t)PRIVCALL_MAC_MAX * PC_SECRET_KEYS_MAX;
    unsigned char *macs = malloc(size);
    bool is_valid = false;

    if (macs == NULL)
        return pc_library_result(pc_failed(&failure, PC_KEY_NO_MEMORY), &failure);
    int err = sign(secret, PC_SIGN_WITH_ALL, hash, (struct pc_span){data, data_len}, macs, &size);
    if (err == 0 && mac != NULL && mac_len == mac_size(hash))
        for (size_t at = 0; at + mac_len <= size; at += mac_len)
            is_valid |= CRYPTO_memcmp(macs + at, mac, mac_len) == 0;
    /* These are the right MACs of what may be a forger's data. */
    explicit_bzero(macs, err == 0 ? size : 0);
    free(macs);
    if (err != 0 || is_valid)
        return err;
    return pc_library_result(pc_failed(&failure, PC_KEY_NOT_AUTHENTIC), &failure);
}

int privcall_fernet_encrypt(struct privcall_secret *secret, const void *message, size_t message_len,
                            void *token, size_t *token_len)
{
    const uint64_t now = htobe64((uint64_t)time(NULL));
    const struct pc_key_job job = {
        NULL, {message, message_len}, {&now, sizeof now}, token, token_len};

    return use(secret, PRIVCALL_FERNET, PC_ENCRYPT, job, PRIVCALL_FERNET_SIZE(message_len));
}

int privcall_fernet_decrypt(struct privcall_secret *secret, const void *token, size_t token_len,
                            uint64_t ttl_seconds, void *message, size_t *message_len)
{
    const uint64_t now = (uint64_t)time(NULL);
    const struct pc_time_window window = {now - MIN(now, ttl_seconds), now + CLOCK_SKEW_SECONDS};
    const struct pc_key_job job = {NULL,
                                   {token, token_len},
                                   {&window, ttl_seconds != 0 ? sizeof window : 0},
                                   message,
                                   message_len};

    return use(secret, PRIVCALL_FERNET, PC_DECRYPT, job, token_len);
}

int privcall_aes_gcm_encrypt(struct privcall_secret *secret, const void *message,
                             size_t message_len, const void *associated, size_t associated_len,
                             void *sealed, size_t *sealed_len)
{
    const struct pc_key_job job = {
        NULL, {message, message_len}, {associated, associated_len}, sealed, sealed_len};

    return use(secret, PRIVCALL_AES_GCM, PC_ENCRYPT, job, message_len + PRIVCALL_AES_GCM_OVERHEAD);
}

int privcall_aes_gcm_decrypt(struct privcall_secret *secret, const void *sealed, size_t sealed_len,
                             const void *associated, size_t associated_len, void *message,
                             size_t *message_len)
{
    const struct pc_key_job job = {
        NULL, {sealed, sealed_len}, {associated, associated_len}, message, message_len};

    return use(secret, PRIVCALL_AES_GCM, PC_DECRYPT, job, sealed_len);
}
