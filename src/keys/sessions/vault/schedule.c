/*
 * The key schedules of TLS 1.3 (RFC 8446, section 7.1) and TLS 1.2 (RFC 5246, section 5).
 *
 * Any code in the program can call these routines, so the label alone decides what comes out plain.
 * Both schedules hash the label in, so no plain value tells anything of a wrapped one.
 */
#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/wrap.h"

#include <openssl/core_names.h>
#include <openssl/kdf.h>
#include <openssl/params.h>
#include <openssl/sha.h>
#include <string.h>

#define MASTER_SECRET_SIZE 48
#define PLAIN_MAX          (1U << 20) /* for an exporter */

#define BYTES(name, data, size) OSSL_PARAM_octet_string(OSSL_KDF_PARAM_##name, (void *)(data), size)
#define WORD(name, word)        BYTES(name, word, strlen(word))

/* A digest is named by its size. */
static OSSL_PARAM digest_param(size_t size)
{
    char *name = size == SHA256_DIGEST_LENGTH   ? "SHA256"
                 : size == SHA384_DIGEST_LENGTH ? "SHA384"
                                                : "";

    return OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, name, 0);
}

static bool derive(const char *name, const OSSL_PARAM *params, unsigned char *output, size_t size)
{
    EVP_KDF *kdf = EVP_KDF_fetch(NULL, name, NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(kdf);
    bool is_done = context != NULL && EVP_KDF_derive(context, output, size, params) > 0;

    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
    return is_done;
}

static bool put_plain(privcall_out out, const char *name, const OSSL_PARAM *params, size_t size)
{
    unsigned char *output = size <= PLAIN_MAX ? OPENSSL_malloc(size) : NULL;
    bool is_done = output != NULL && derive(name, params, output, size) &&
                   privcall_put(out, output, size) == 0;

    OPENSSL_free(output);
    return is_done;
}

static bool put_derived(privcall_out out, unsigned use, const char *name, const OSSL_PARAM *params,
                        size_t size)
{
    PC_PLAIN(output);

    if (size > SHA384_DIGEST_LENGTH)
        return false;
    output.size = size;
    return derive(name, params, output.bytes, size) && pc_put_wrapped(out, use, &output);
}

static bool starts_with(privcall_in text, const char *start)
{
    return strncmp(text.data, start, strlen(start)) == 0;
}

static bool is_label(privcall_in text, const char *label)
{
    return text.len == strlen(label) && starts_with(text, label);
}

/*
 * HKDF-Extract. With no `previous` secret, `input` is a plain pre-shared key. Otherwise it is a
 * wrapped shared secret. If it is empty, it stands for zeros.
 */
PRIVCALL_DEFINE(extract, uint8_t, digest_size, privcall_in, previous, privcall_in, input,
                privcall_out, out)
{
    int mode = EVP_KDF_HKDF_MODE_EXTRACT_ONLY;
    OSSL_PARAM params[7] = {OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode), digest_param(digest_size),
                            WORD(PREFIX, "tls13 "), WORD(LABEL, "derived")};
    OSSL_PARAM *next = &params[4];
    PC_PLAIN(salt);
    PC_PLAIN(shared);

    if (previous.len != 0) {
        if (previous.len != digest_size || !pc_unwrap(PC_WRAP_TLS13_SECRET, previous, &salt))
            return pc_result_of(false, "a secret has the wrong size");
        *next++ = (OSSL_PARAM)BYTES(SALT, salt.bytes, salt.size);
    }
    if (previous.len != 0 && input.len != 0) {
        if (!pc_unwrap(PC_WRAP_SHARED_SECRET, input, &shared))
            return pc_result_of(false, "the key exchange was made outside the vault");
        *next = (OSSL_PARAM)BYTES(KEY, shared.bytes, shared.size);
    } else if (input.len != 0) {
        *next = (OSSL_PARAM)BYTES(KEY, input.data, input.len);
    }
    return pc_result_of(
        put_derived(out, PC_WRAP_TLS13_SECRET, OSSL_KDF_NAME_TLS1_3_KDF, params, digest_size),
        "cannot extract a secret");
}

/* No record key follows from these four, and libssl computes with them itself. */
static enum pc_expanded classify(privcall_in label, privcall_in context)
{
    if (is_label(label, "exporter") || is_label(label, "resumption"))
        return PC_EXPANDED_PLAIN;
    if (context.len == 0 && (is_label(label, "iv") || is_label(label, "finished")))
        return PC_EXPANDED_PLAIN;
    return context.len == 0 && is_label(label, "key") ? PC_EXPANDED_KEY : PC_EXPANDED_SECRET;
}

/* HKDF-Expand-Label, for as many bytes as `out` has room for. Gives an enum pc_expanded. */
PRIVCALL_DEFINE(expand, privcall_in, wrapped, privcall_in, label, privcall_in, context,
                privcall_out, out)
{
    int mode = EVP_KDF_HKDF_MODE_EXPAND_ONLY;
    enum pc_expanded kind = classify(label, context);
    size_t size = privcall_room(out);
    PC_PLAIN(secret);

    /* This secret follows from the ticket alone, which the program holds plain. */
    if (is_label(label, "c e traffic"))
        return pc_result_of(false, "early data cannot be protected; turn it off");
    if (!pc_unwrap(PC_WRAP_TLS13_SECRET, wrapped, &secret))
        return pc_result_of(false, "a secret has the wrong size");
    const OSSL_PARAM params[] = {OSSL_PARAM_int(OSSL_KDF_PARAM_MODE, &mode),
                                 digest_param(secret.size),
                                 BYTES(KEY, secret.bytes, secret.size),
                                 WORD(PREFIX, "tls13 "),
                                 BYTES(LABEL, label.data, label.len),
                                 BYTES(DATA, context.data, context.len),
                                 OSSL_PARAM_END};
    unsigned use = kind == PC_EXPANDED_KEY ? PC_WRAP_TLS13_KEY : PC_WRAP_TLS13_SECRET;
    bool is_done = kind == PC_EXPANDED_PLAIN
                       ? put_plain(out, OSSL_KDF_NAME_TLS1_3_KDF, params, size)
                       : put_derived(out, use, OSSL_KDF_NAME_TLS1_3_KDF, params, size);

    return is_done ? (int64_t)kind : pc_result_of(false, "cannot expand a secret");
}

/*
 * AES-GCM's key block is two keys and then two salts. A caller can lie about its size, so the salts
 * stay secret too: each is wrapped as one piece with its key, and both go back to their places.
 */
static bool put_key_block(privcall_out out, const OSSL_PARAM *params, size_t digest_size)
{
    size_t key_size = digest_size == SHA256_DIGEST_LENGTH ? 16 : PC_RECORD_KEY_MAX;
    PC_PLAIN(block);
    PC_PLAIN(piece);

    block.size = 2 * (key_size + PC_RECORD_SALT_SIZE);
    if (privcall_room(out) != block.size ||
        !derive(OSSL_KDF_NAME_TLS1_PRF, params, block.bytes, block.size))
        return false;
    for (size_t side = 0; side < 2; side++) {
        unsigned char *key = block.bytes + side * key_size;
        unsigned char *salt = block.bytes + 2 * key_size + side * PC_RECORD_SALT_SIZE;

        memcpy(mempcpy(piece.bytes, key, key_size), salt, PC_RECORD_SALT_SIZE);
        piece.size = key_size + PC_RECORD_SALT_SIZE;
        if (!pc_wrap(PC_WRAP_TLS12_KEY, &piece))
            return false;
        memcpy(key, piece.bytes, key_size);
        memcpy(salt, piece.bytes + key_size, PC_RECORD_SALT_SIZE);
    }
    return privcall_put(out, block.bytes, block.size) == 0;
}

/* TLS 1.2's PRF, for as many bytes as `out` has room for. `seed` starts with the label. */
PRIVCALL_DEFINE(prf, uint8_t, digest_size, privcall_in, wrapped, privcall_in, seed, privcall_out,
                out)
{
    bool is_first =
        starts_with(seed, "master secret") || starts_with(seed, "extended master secret");
    PC_PLAIN(secret);

    if (!pc_unwrap(is_first ? PC_WRAP_SHARED_SECRET : PC_WRAP_TLS12_MASTER_SECRET, wrapped,
                   &secret))
        return pc_result_of(false, "the key exchange was made outside the vault");
    const OSSL_PARAM params[] = {digest_param(digest_size),
                                 BYTES(SECRET, secret.bytes, secret.size),
                                 BYTES(SEED, seed.data, seed.len), OSSL_PARAM_END};

    if (is_first)
        return pc_result_of(put_derived(out, PC_WRAP_TLS12_MASTER_SECRET, OSSL_KDF_NAME_TLS1_PRF,
                                        params, MASTER_SECRET_SIZE),
                            "cannot derive the master secret");
    if (starts_with(seed, "key expansion"))
        return pc_result_of(put_key_block(out, params, digest_size),
                            "in TLS 1.2, only the keys of AES-GCM can be protected");
    return pc_result_of(put_plain(out, OSSL_KDF_NAME_TLS1_PRF, params, privcall_room(out)),
                        "cannot derive from the master secret");
}
