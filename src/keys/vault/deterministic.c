/*
 * ECDSA as in RFC 6979, with its names: q is the order, x the private scalar, h the digest and k
 * the nonce. A caller can repeat one nonce at will, and average the times. So k is used only in
 * libcrypto's constant-time multiplication of the generator, and in one multiplication that blinds
 * it.
 */
#include "keys/vault/deterministic.h"

#include "keys/vault/ec.h"

#include <openssl/hmac.h>
#include <string.h>

/* HMAC_DRBG, as in section 3.2. */
struct generator {
    const EVP_MD *hash;
    size_t size;
    unsigned char key[EVP_MAX_MD_SIZE];
    unsigned char value[EVP_MAX_MD_SIZE];
};

static bool advance(struct generator *state)
{
    return HMAC(state->hash, state->key, (int)state->size, state->value, state->size, state->value,
                NULL) != NULL;
}

static bool rekey(struct generator *state, unsigned char round, const unsigned char *seed,
                  size_t seed_size)
{
    unsigned char text[EVP_MAX_MD_SIZE + 1 + 2 * PC_EC_SCALAR_MAX];

    memcpy(text, state->value, state->size);
    text[state->size] = round;
    memcpy(text + state->size + 1, seed, seed_size);
    bool is_keyed = HMAC(state->hash, state->key, (int)state->size, text,
                         state->size + 1 + seed_size, state->key, NULL) != NULL;
    OPENSSL_cleanse(text, sizeof text);
    return is_keyed && advance(state);
}

static bool start(struct generator *state, const BIGNUM *x, const BIGNUM *h, int size)
{
    unsigned char seed[2 * PC_EC_SCALAR_MAX];

    memset(state->value, 1, sizeof state->value);
    bool is_started =
        BN_bn2binpad(x, seed, size) == size && BN_bn2binpad(h, seed + size, size) == size &&
        rekey(state, 0, seed, 2 * (size_t)size) && rekey(state, 1, seed, 2 * (size_t)size);
    OPENSSL_cleanse(seed, sizeof seed);
    return is_started;
}

/* Puts a 1 in front of the candidate, so that no arithmetic is quicker for its leading zeros. */
static bool draw(struct generator *state, const BIGNUM *q, BIGNUM *padded)
{
    unsigned char bytes[1 + PC_EC_SCALAR_MAX + EVP_MAX_MD_SIZE] = {1};
    int size = BN_num_bytes(q);
    bool is_drawn = true;

    for (size_t done = 0; is_drawn && done < (size_t)size; done += state->size) {
        is_drawn = advance(state);
        memcpy(bytes + 1 + done, state->value, state->size);
    }
    is_drawn = is_drawn && BN_bin2bn(bytes, 1 + size, padded) != NULL &&
               BN_rshift(padded, padded, 8 * size - BN_num_bits(q));
    OPENSSL_cleanse(bytes, sizeof bytes);
    return is_drawn;
}

static bool make_nonce(const EVP_MD *hash, const BIGNUM *q, const BIGNUM *x, const BIGNUM *h,
                       BIGNUM *k, BIGNUM *padded)
{
    struct generator state = {.hash = hash, .size = (size_t)EVP_MD_get_size(hash)};
    bool is_ok =
        state.size != 0 && state.size <= EVP_MAX_MD_SIZE && start(&state, x, h, BN_num_bytes(q));

    BN_set_flags(k, BN_FLG_CONSTTIME);
    while (is_ok) {
        is_ok = draw(&state, q, padded) && BN_copy(k, padded) != NULL &&
                BN_clear_bit(k, BN_num_bits(q));
        if (!is_ok || (!BN_is_zero(k) && BN_cmp(k, q) < 0))
            break;
        is_ok = rekey(&state, 0, state.value, 0);
    }
    OPENSSL_cleanse(&state, sizeof state);
    return is_ok;
}

static bool read_digest(const unsigned char *digest, size_t size, const BIGNUM *q, BIGNUM *h,
                        BN_CTX *pool)
{
    int excess = 8 * (int)size - BN_num_bits(q);

    return BN_bin2bn(digest, (int)size, h) != NULL && BN_rshift(h, h, excess > 0 ? excess : 0) &&
           BN_nnmod(h, h, q, pool);
}

static bool compute_r(const EC_GROUP *group, const BIGNUM *k, BIGNUM *r, BN_CTX *pool)
{
    EC_POINT *point = EC_POINT_new(group);
    bool is_done = point != NULL && EC_POINT_mul(group, point, k, NULL, NULL, pool) &&
                   EC_POINT_get_affine_coordinates(group, point, r, NULL, pool) &&
                   BN_nnmod(r, r, EC_GROUP_get0_order(group), pool);

    EC_POINT_clear_free(point);
    return is_done && !BN_is_zero(r);
}

/* s = (b h + b x r) / (b k), for a random b. `padded` is k + 2^bits, so b 2^bits is taken off. */
static bool compute_s(const BIGNUM *q, const BIGNUM *x, const BIGNUM *h, const BIGNUM *padded,
                      const BIGNUM *r, BIGNUM *s, BN_CTX *pool)
{
    BIGNUM *b = BN_CTX_get(pool);
    BIGNUM *term = BN_CTX_get(pool);
    BIGNUM *divisor = BN_CTX_get(pool);

    if (divisor == NULL || !BN_priv_rand_range(b, q))
        return false;
    BN_set_flags(divisor, BN_FLG_CONSTTIME);
    if (!BN_mod_mul(divisor, b, padded, q, pool) ||
        !BN_mod_lshift(term, b, BN_num_bits(q), q, pool) ||
        !BN_mod_sub(divisor, divisor, term, q, pool))
        return false;
    if (!BN_mod_mul(s, b, x, q, pool) || !BN_mod_mul(s, s, r, q, pool) ||
        !BN_mod_mul(term, b, h, q, pool) || !BN_mod_add(s, s, term, q, pool))
        return false;
    return BN_mod_inverse(term, divisor, q, pool) != NULL && BN_mod_mul(s, s, term, q, pool) &&
           !BN_is_zero(s);
}

static bool compute(const EC_GROUP *group, const BIGNUM *x, const EVP_MD *hash,
                    const unsigned char *digest, size_t size, BIGNUM *r, BIGNUM *s)
{
    const BIGNUM *q = EC_GROUP_get0_order(group);
    BN_CTX *pool = BN_CTX_new(); /* wipes its numbers when it is freed */

    if (pool == NULL)
        return false;
    BN_CTX_start(pool);
    BIGNUM *h = BN_CTX_get(pool);
    BIGNUM *k = BN_CTX_get(pool);
    BIGNUM *padded = BN_CTX_get(pool);
    bool is_done = padded != NULL && read_digest(digest, size, q, h, pool) &&
                   make_nonce(hash, q, x, h, k, padded) && compute_r(group, k, r, pool) &&
                   compute_s(q, x, h, padded, r, s, pool);
    BN_CTX_end(pool);
    BN_CTX_free(pool);
    return is_done;
}

ECDSA_SIG *pc_sign_deterministically(const EC_GROUP *group, const BIGNUM *scalar,
                                     const EVP_MD *hash, const unsigned char *digest, size_t size)
{
    ECDSA_SIG *signature = ECDSA_SIG_new();
    BIGNUM *r = BN_new();
    BIGNUM *s = BN_new();

    if (signature != NULL && r != NULL && s != NULL &&
        compute(group, scalar, hash, digest, size, r, s) && ECDSA_SIG_set0(signature, r, s))
        return signature;
    ECDSA_SIG_free(signature);
    BN_free(r);
    BN_clear_free(s);
    return NULL;
}
