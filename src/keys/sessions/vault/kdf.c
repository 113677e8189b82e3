/* Only the deprecated digest contexts need no allocation. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "keys/sessions/vault/kdf.h"

#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>

#define LABEL_PREFIX "tls13 "

#define TEXT(data, size) ((privcall_in){(const char *)(data), size})
/* A list of texts, and their number. */
#define JOINED(...)                                                                                \
    (privcall_in[]){__VA_ARGS__}, sizeof(privcall_in[]){__VA_ARGS__} / sizeof(privcall_in)

static bool is_digest(size_t size)
{
    return size == SHA256_DIGEST_LENGTH || size == SHA384_DIGEST_LENGTH;
}

static void hash(size_t size, unsigned char *out, privcall_in first, const privcall_in *rest,
                 size_t count)
{
    if (size == SHA256_DIGEST_LENGTH) {
        SHA256_CTX state;
        SHA256_Init(&state);
        SHA256_Update(&state, first.data, first.len);
        for (size_t i = 0; i < count; i++)
            SHA256_Update(&state, rest[i].data, rest[i].len);
        SHA256_Final(out, &state);
        explicit_bzero(&state, sizeof state);
    } else {
        SHA512_CTX state;
        SHA384_Init(&state);
        SHA384_Update(&state, first.data, first.len);
        for (size_t i = 0; i < count; i++)
            SHA384_Update(&state, rest[i].data, rest[i].len);
        SHA384_Final(out, &state);
        explicit_bzero(&state, sizeof state);
    }
}

/* RFC 2104. `out` may be the key, or one of the texts. */
static void hmac(size_t size, unsigned char *out, privcall_in key, const privcall_in *texts,
                 size_t count)
{
    size_t block_size = size == SHA256_DIGEST_LENGTH ? SHA256_CBLOCK : SHA512_CBLOCK;
    unsigned char pad[SHA512_CBLOCK] = {0};

    if (key.len > block_size)
        hash(size, pad, key, NULL, 0);
    else
        memcpy(pad, key.data, key.len);
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] ^= 0x36;
    hash(size, out, TEXT(pad, block_size), texts, count);
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] ^= 0x36 ^ 0x5c;
    hash(size, out, TEXT(pad, block_size), JOINED(TEXT(out, size)));
    explicit_bzero(pad, sizeof pad);
}

/* RFC 8446, section 7.1. */
bool pc_hkdf_expand_label(privcall_in secret, privcall_in label, privcall_in context,
                          unsigned char *out, size_t size)
{
    size_t label_size = strlen(LABEL_PREFIX) + label.len;
    const unsigned char sizes[] = {size >> 8, size, label_size, context.len};
    unsigned char block[SHA384_DIGEST_LENGTH];
    unsigned char number = 1;

    if (!is_digest(secret.len) || size > UINT8_MAX * secret.len || label_size > UINT8_MAX ||
        context.len > UINT8_MAX)
        return false;
    for (size_t at = 0; at < size; at += secret.len, number++) {
        hmac(secret.len, block, secret,
             JOINED(TEXT(block, at == 0 ? 0 : secret.len), TEXT(sizes, 3),
                    TEXT(LABEL_PREFIX, strlen(LABEL_PREFIX)), label, TEXT(sizes + 3, 1), context,
                    TEXT(&number, 1)));
        memcpy(out + at, block, MIN(secret.len, size - at));
    }
    explicit_bzero(block, sizeof block);
    return true;
}

bool pc_tls13_extract(size_t digest_size, privcall_in previous, privcall_in input,
                      unsigned char *out)
{
    unsigned char no_messages[SHA384_DIGEST_LENGTH];

    if (!is_digest(digest_size))
        return false;
    hash(digest_size, no_messages, TEXT("", 0), NULL, 0);
    /* The salt is made in `out`. For the first secret, it is empty. */
    if (previous.len != 0 &&
        !pc_hkdf_expand_label(previous, TEXT("derived", strlen("derived")),
                              TEXT(no_messages, digest_size), out, digest_size))
        return false;
    hmac(digest_size, out, TEXT(out, previous.len), JOINED(input));
    return true;
}

/* P_hash, of RFC 5246, section 5. */
bool pc_tls12_prf(size_t digest_size, privcall_in secret, privcall_in seed, unsigned char *out,
                  size_t size)
{
    unsigned char chain[SHA384_DIGEST_LENGTH];
    unsigned char block[SHA384_DIGEST_LENGTH];

    if (!is_digest(digest_size))
        return false;
    for (size_t at = 0; at < size; at += digest_size) {
        hmac(digest_size, chain, secret, JOINED(at == 0 ? seed : TEXT(chain, digest_size)));
        hmac(digest_size, block, secret, JOINED(TEXT(chain, digest_size), seed));
        memcpy(out + at, block, MIN(digest_size, size - at));
    }
    explicit_bzero(chain, sizeof chain);
    explicit_bzero(block, sizeof block);
    return true;
}
