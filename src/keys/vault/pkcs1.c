/*
 * The synthetic message is that of OpenSSL 3.2 and later, byte for byte: two servers with one key
 * that gave different ones would be a padding oracle together.
 *
 * OpenSSL's own TLS mode is no use here. It answers bad padding with fresh random bytes, so code
 * in the program could tell good from bad by asking twice.
 */
#include "keys/vault/pkcs1.h"

#include <openssl/core_names.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

#define SECRET_SIZE       SHA256_DIGEST_LENGTH
#define MIN_SEPARATOR     10 /* after 00, 02 and eight bytes of padding */
#define LENGTH_CANDIDATES 128
#define MAX_LABEL_SIZE    16

/* All ones or all zeros. */
typedef uint32_t mask;

/* The barrier keeps the compiler from turning the arithmetic back into a branch. */
static mask mask_from_top_bit(uint32_t value)
{
    mask result = 0U - (value >> 31);

    __asm__("" : "+r"(result));
    return result;
}

/* Both are below 2^31. */
static mask is_less(uint32_t left, uint32_t right)
{
    return mask_from_top_bit(left - right);
}

static mask is_equal(uint32_t left, uint32_t right)
{
    return is_less(left ^ right, 1);
}

static uint32_t choose(mask condition, uint32_t if_set, uint32_t if_clear)
{
    return (condition & if_set) | (~condition & if_clear);
}

static void keep_or_replace(mask keep, unsigned char *bytes, const unsigned char *others,
                            size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)choose(keep, bytes[i], others[i]);
}

/* A secret of this key and this ciphertext, each padded to the size of the modulus. */
static bool derive_secret(const EVP_PKEY *key, privcall_in input, size_t size,
                          unsigned char secret[SECRET_SIZE])
{
    unsigned char padded[PC_RSA_MAX_BYTES];
    unsigned char hash[SHA256_DIGEST_LENGTH];
    BIGNUM *exponent = NULL;

    bool is_done = EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_D, &exponent) &&
                   BN_bn2binpad(exponent, padded, (int)size) > 0 &&
                   SHA256(padded, size, hash) != NULL;
    BN_clear_free(exponent);
    OPENSSL_cleanse(padded, size);
    memcpy(padded + size - input.len, input.data, input.len);
    is_done = is_done && HMAC(EVP_sha256(), hash, sizeof hash, padded, size, secret, NULL) != NULL;
    OPENSSL_cleanse(hash, sizeof hash);
    return is_done;
}

static unsigned char *put_16(unsigned char *out, size_t value)
{
    out[0] = (unsigned char)(value >> 8);
    out[1] = (unsigned char)value;
    return out + 2;
}

static bool expand(const unsigned char secret[SECRET_SIZE], const void *label, size_t label_size,
                   unsigned char *out, size_t size)
{
    unsigned char text[2 + MAX_LABEL_SIZE + 2];
    unsigned char part[SHA256_DIGEST_LENGTH];

    memcpy(text + 2, label, label_size);
    size_t text_size = (size_t)(put_16(text + 2 + label_size, size * 8) - text);
    for (size_t done = 0; done < size; done += sizeof part) {
        put_16(text, done / sizeof part);
        if (HMAC(EVP_sha256(), secret, SECRET_SIZE, text, text_size, part, NULL) == NULL)
            return false;
        memcpy(out + done, part, size - done < sizeof part ? size - done : sizeof part);
    }
    return true;
}

static bool synthetic_length(const unsigned char secret[SECRET_SIZE], uint32_t size,
                             uint32_t *length)
{
    unsigned char candidates[2 * LENGTH_CANDIDATES];
    uint32_t bound = size - MIN_SEPARATOR;
    uint32_t bits = UINT32_MAX >> __builtin_clz(bound);

    if (!expand(secret, "length", strlen("length"), candidates, sizeof candidates))
        return false;
    *length = 0;
    for (size_t i = 0; i < sizeof candidates; i += 2) {
        uint32_t candidate = ((uint32_t)candidates[i] << 8 | candidates[i + 1]) & bits;
        *length = choose(is_less(candidate, bound), candidate, *length);
    }
    return true;
}

/* Afterwards the last `*length` bytes of the block are the message, real or synthetic. */
static bool choose_message(const unsigned char secret[SECRET_SIZE], struct pc_answer *block,
                           uint32_t *length)
{
    unsigned char synthetic[PC_RSA_MAX_BYTES];
    uint32_t size = (uint32_t)block->size;
    uint32_t separator = 0;

    if (!synthetic_length(secret, size, length) ||
        !expand(secret, "message", strlen("message"), synthetic, size))
        return false;
    for (uint32_t i = size - 1; i >= 2; i--)
        separator = choose(is_equal(block->data[i], 0), i, separator);
    mask is_good = is_equal(block->data[0], 0) & is_equal(block->data[1], 2) &
                   ~is_less(separator, MIN_SEPARATOR);
    keep_or_replace(is_good, block->data, synthetic, size);
    *length = choose(is_good, size - separator - 1, *length);
    OPENSSL_cleanse(synthetic, size);
    return true;
}

static mask starts_with(const unsigned char *premaster, uint32_t version)
{
    return is_equal((uint32_t)premaster[0] << 8 | premaster[1], version & UINT16_MAX);
}

/*
 * Works from the chosen message alone, so that comparing the two modes shows nothing. The
 * substitute for a bad premaster secret starts with the version and depends on it, so that trying
 * other versions shows nothing either.
 */
static bool choose_premaster(const unsigned char secret[SECRET_SIZE], const struct pc_answer *block,
                             uint32_t length, const struct pc_scheme *scheme,
                             struct pc_answer *answer)
{
    unsigned char label[] = "premaster..";
    unsigned char substitute[PC_PREMASTER_SIZE];

    put_16(label + strlen("premaster"), scheme->tls_version);
    if (!expand(secret, label, sizeof label - 1, substitute, sizeof substitute))
        return false;
    put_16(substitute, scheme->tls_version);
    answer->size = PC_PREMASTER_SIZE;
    memcpy(answer->data, block->data + block->size - PC_PREMASTER_SIZE, PC_PREMASTER_SIZE);
    mask has_version = starts_with(answer->data, scheme->tls_version);
    if (scheme->other_tls_version != 0)
        has_version |= starts_with(answer->data, scheme->other_tls_version);
    mask is_good = is_equal(length, PC_PREMASTER_SIZE) & has_version;
    keep_or_replace(is_good, answer->data, substitute, PC_PREMASTER_SIZE);
    return true;
}

bool pc_pkcs1_unpad(const EVP_PKEY *key, const struct pc_key_request *request,
                    struct pc_answer *block, struct pc_answer *answer)
{
    unsigned char secret[SECRET_SIZE];
    uint32_t length = 0;

    bool is_done = request->input.len <= block->size &&
                   derive_secret(key, request->input, block->size, secret) &&
                   choose_message(secret, block, &length);
    if (is_done && request->scheme.padding == PC_PADDING_PKCS1_TLS) {
        is_done = choose_premaster(secret, block, length, &request->scheme, answer);
    } else if (is_done) {
        answer->size = length;
        memcpy(answer->data, block->data + block->size - length, length);
    }
    OPENSSL_cleanse(secret, sizeof secret);
    return is_done;
}
