/*
 * libssl has no room for a nonce or a tag, so this is a wide-block cipher: each bit of the result
 * depends on every bit of the value, and nobody can splice a known half onto a secret one.
 * libcrypto has none. This is HBSH (Crowley and Biggers, "Adiantum", 2018): hash, block cipher,
 * stream, hash. The block cipher is AES-256, and the rest is SHA-256 after a secret first block.
 */
/* Only the deprecated SHA256_CTX can be copied without an allocation. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "keys/sessions/vault/wrap.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <string.h>

#define HEAD_SIZE 16

static struct {
    unsigned char block[32];
    unsigned char hash[SHA256_CBLOCK];
    unsigned char stream[SHA256_CBLOCK];
} keys;
static SHA256_CTX keyed_hash;
static SHA256_CTX keyed_stream;
static EVP_CIPHER *aes;

bool pc_wrap_start(void)
{
    aes = EVP_CIPHER_fetch(NULL, "AES-256-ECB", NULL);
    return aes != NULL && RAND_priv_bytes((unsigned char *)&keys, sizeof keys) > 0 &&
           SHA256_Init(&keyed_hash) && SHA256_Update(&keyed_hash, keys.hash, sizeof keys.hash) &&
           SHA256_Init(&keyed_stream) &&
           SHA256_Update(&keyed_stream, keys.stream, sizeof keys.stream);
}

/* XORs the first `size` bytes of the digest of a number and a text into `target`. */
static void mask(unsigned char *target, size_t size, SHA256_CTX keyed, uint32_t number,
                 const unsigned char *text, size_t text_size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];

    SHA256_Update(&keyed, &number, sizeof number);
    SHA256_Update(&keyed, text, text_size);
    SHA256_Final(digest, &keyed);
    for (size_t i = 0; i < size && i < sizeof digest; i++)
        target[i] ^= digest[i];
}

static void mask_head(unsigned use, struct pc_plain *value)
{
    mask(value->bytes, HEAD_SIZE, keyed_hash, use, value->bytes + HEAD_SIZE,
         value->size - HEAD_SIZE);
}

static void mask_tail(struct pc_plain *value)
{
    for (uint32_t at = HEAD_SIZE; at < value->size; at += SHA256_DIGEST_LENGTH)
        mask(value->bytes + at, value->size - at, keyed_stream, at, value->bytes, HEAD_SIZE);
}

/* A vault's threads last as long as it does, so their contexts are never freed. */
static bool cipher_head(struct pc_plain *value, bool is_wrapping)
{
    static _Thread_local EVP_CIPHER_CTX *contexts[2];
    EVP_CIPHER_CTX *context = contexts[is_wrapping];

    if (context == NULL) {
        context = EVP_CIPHER_CTX_new();
        if (context == NULL ||
            !EVP_CipherInit_ex2(context, aes, keys.block, NULL, is_wrapping, NULL)) {
            EVP_CIPHER_CTX_free(context);
            return false;
        }
        contexts[is_wrapping] = context;
    }
    return EVP_Cipher(context, value->bytes, value->bytes, HEAD_SIZE) > 0;
}

static size_t check_size(unsigned use)
{
    return use >= PC_WRAP_SHARED_SECRET ? PC_WRAP_CHECK_SIZE : 0;
}

bool pc_wrap(unsigned use, struct pc_plain *value)
{
    if (value->size < HEAD_SIZE || value->size > sizeof value->bytes - check_size(use))
        return false;
    memset(value->bytes + value->size, 0, check_size(use));
    value->size += check_size(use);
    mask_head(use, value);
    if (!cipher_head(value, true))
        return false;
    mask_tail(value);
    mask_head(use, value);
    return true;
}

bool pc_unwrap(unsigned use, privcall_in wrapped, struct pc_plain *value)
{
    static const unsigned char zeros[PC_WRAP_CHECK_SIZE];

    if (wrapped.len < HEAD_SIZE + check_size(use) || wrapped.len > sizeof value->bytes)
        return false;
    memcpy(value->bytes, wrapped.data, wrapped.len);
    value->size = wrapped.len;
    mask_head(use, value);
    mask_tail(value);
    if (!cipher_head(value, false))
        return false;
    mask_head(use, value);
    value->size -= check_size(use);
    return CRYPTO_memcmp(value->bytes + value->size, zeros, check_size(use)) == 0;
}

bool pc_put_wrapped(privcall_out out, unsigned use, struct pc_plain *value)
{
    return pc_wrap(use, value) && privcall_put(out, value->bytes, value->size) == 0;
}

void pc_wipe_plain(struct pc_plain *plain)
{
    explicit_bzero(plain->bytes, plain->size);
}
