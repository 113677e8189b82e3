/*
 * The key schedules of TLS 1.3 (RFC 8446, section 7.1) and TLS 1.2 (RFC 5246, section 5).
 *
 * Any code in the program can call these routines, so the label alone decides what comes out plain.
 * Both schedules hash the label in, so no plain value tells anything of a wrapped one.
 */
#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/kdf.h"
#include "keys/sessions/vault/wrap.h"

#include <openssl/sha.h>
#include <string.h>

#define MASTER_SECRET_SIZE 48
#define NOT_OURS           "the key exchange was made outside the vault"

static privcall_in text_of(const struct pc_plain *plain)
{
    return (privcall_in){(const char *)plain->bytes, plain->size};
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
 * With no `previous` secret, `input` is a plain pre-shared key. Otherwise it is a wrapped shared
 * secret. If it is empty, it stands for zeros.
 */
PRIVCALL_DEFINE(extract, uint8_t, digest_size, privcall_in, previous, privcall_in, input,
                privcall_out, out)
{
    static const char zeros[UINT8_MAX];
    PC_PLAIN(before);
    PC_PLAIN(secret);
    PC_PLAIN(shared);

    if (previous.len != 0 &&
        (previous.len != digest_size || !pc_unwrap(PC_WRAP_TLS13_SECRET, previous, &before)))
        return pc_result_of(false, "a secret has the wrong size");
    if (input.len == 0) {
        input = (privcall_in){zeros, digest_size};
    } else if (previous.len != 0) {
        if (!pc_unwrap(PC_WRAP_SHARED_SECRET, input, &shared))
            return pc_result_of(false, NOT_OURS);
        input = text_of(&shared);
    }
    secret.size = digest_size;
    return pc_result_of(pc_tls13_extract(digest_size, text_of(&before), input, secret.bytes) &&
                            pc_put_wrapped(out, PC_WRAP_TLS13_SECRET, &secret),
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

/* Puts a plain result, if it was made, and frees it. An exporter's may be of any size. */
static bool put_plain(privcall_out out, unsigned char *result, bool is_made)
{
    bool is_done = is_made && privcall_put(out, result, privcall_room(out)) == 0;

    OPENSSL_free(result);
    return is_done;
}

/* HKDF-Expand-Label, for as many bytes as `out` has room for. Gives an enum pc_expanded. */
PRIVCALL_DEFINE(expand, privcall_in, wrapped, privcall_in, label, privcall_in, context,
                privcall_out, out)
{
    enum pc_expanded kind = classify(label, context);
    size_t size = privcall_room(out);
    bool is_done = false;
    PC_PLAIN(secret);
    PC_PLAIN(next);

    /* This secret follows from the ticket alone, which the program holds plain. */
    if (is_label(label, "c e traffic"))
        return pc_result_of(false, "early data cannot be protected; turn it off");
    if (!pc_unwrap(PC_WRAP_TLS13_SECRET, wrapped, &secret))
        return pc_result_of(false, "a secret has the wrong size");
    if (kind == PC_EXPANDED_PLAIN) {
        unsigned char *result = OPENSSL_malloc(size);
        is_done = put_plain(
            out, result,
            result != NULL && pc_hkdf_expand_label(text_of(&secret), label, context, result, size));
    } else if (size <= SHA384_DIGEST_LENGTH) {
        next.size = size;
        is_done =
            pc_hkdf_expand_label(text_of(&secret), label, context, next.bytes, size) &&
            pc_put_wrapped(out, kind == PC_EXPANDED_KEY ? PC_WRAP_TLS13_KEY : PC_WRAP_TLS13_SECRET,
                           &next);
    }
    return is_done ? (int64_t)kind : pc_result_of(false, "cannot expand a secret");
}

/*
 * AES-GCM's key block is two keys and then two salts. A caller can lie about its size, so the salts
 * stay secret too: each is wrapped as one piece with its key, and both go back to their places.
 */
static bool put_key_block(privcall_out out, struct pc_plain *block)
{
    size_t key_size = block->size / 2 - PC_RECORD_SALT_SIZE;
    PC_PLAIN(piece);

    for (size_t side = 0; side < 2; side++) {
        unsigned char *key = block->bytes + side * key_size;
        unsigned char *salt = block->bytes + 2 * key_size + side * PC_RECORD_SALT_SIZE;

        memcpy(mempcpy(piece.bytes, key, key_size), salt, PC_RECORD_SALT_SIZE);
        piece.size = key_size + PC_RECORD_SALT_SIZE;
        if (!pc_wrap(PC_WRAP_TLS12_KEY, &piece))
            return false;
        memcpy(key, piece.bytes, key_size);
        memcpy(salt, piece.bytes + key_size, PC_RECORD_SALT_SIZE);
    }
    return privcall_put(out, block->bytes, block->size) == 0;
}

/* TLS 1.2's PRF, for as many bytes as `out` has room for. `seed` starts with the label. */
PRIVCALL_DEFINE(prf, uint8_t, digest_size, privcall_in, wrapped, privcall_in, seed, privcall_out,
                out)
{
    bool is_first =
        starts_with(seed, "master secret") || starts_with(seed, "extended master secret");
    size_t key_size = pc_record_key_size(
        digest_size == SHA256_DIGEST_LENGTH ? PC_RECORD_AES_128_GCM : PC_RECORD_AES_256_GCM);
    size_t size = privcall_room(out);
    PC_PLAIN(secret);
    PC_PLAIN(next);

    if (!pc_unwrap(is_first ? PC_WRAP_SHARED_SECRET : PC_WRAP_TLS12_MASTER_SECRET, wrapped,
                   &secret))
        return pc_result_of(false, NOT_OURS);
    if (is_first) {
        next.size = MASTER_SECRET_SIZE;
        return pc_result_of(
            pc_tls12_prf(digest_size, text_of(&secret), seed, next.bytes, next.size) &&
                pc_put_wrapped(out, PC_WRAP_TLS12_MASTER_SECRET, &next),
            "cannot derive the master secret");
    }
    if (starts_with(seed, "key expansion")) {
        next.size = 2 * (key_size + PC_RECORD_SALT_SIZE);
        return pc_result_of(
            size == next.size &&
                pc_tls12_prf(digest_size, text_of(&secret), seed, next.bytes, size) &&
                put_key_block(out, &next),
            "in TLS 1.2, only the keys of AES-GCM can be protected");
    }
    unsigned char *result = OPENSSL_malloc(size);
    return pc_result_of(put_plain(out, result,
                                  result != NULL && pc_tls12_prf(digest_size, text_of(&secret),
                                                                 seed, result, size)),
                        "cannot derive from the master secret");
}
