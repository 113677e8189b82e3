/*
 * Signs and derives with the deprecated EC_KEY, since only that can change its scalar. A new
 * EVP_PKEY would build its curve anew, which takes as long as a signature.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "keys/vault/ec.h"

#include "keys/vault/deterministic.h"
#include "keys/vault/seal.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/objects.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

/* Serves one call at a time, and keeps that call's scalar until another replaces it. */
struct holder {
    EC_KEY *key;
    int curve;
    bool has_scalar;
    unsigned char sealed[PC_SEAL_NAME_SIZE + sizeof(struct pc_ec_key)];
    LIST_ENTRY(holder) link;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, holder) idle;

static void destroy(struct holder *holder)
{
    EC_KEY_free(holder->key);
    free(holder);
}

static struct holder *borrow(int curve)
{
    pthread_mutex_lock(&mutex);
    struct holder *holder = LIST_FIRST(&idle);
    while (holder != NULL && holder->curve != curve)
        holder = LIST_NEXT(holder, link);
    if (holder != NULL)
        LIST_REMOVE(holder, link);
    pthread_mutex_unlock(&mutex);
    if (holder != NULL || (holder = malloc(sizeof *holder)) == NULL)
        return holder;
    *holder = (struct holder){.key = EC_KEY_new_by_curve_name(curve), .curve = curve};
    if (holder->key != NULL)
        return holder;
    destroy(holder);
    return NULL;
}

static bool holds(const struct holder *holder, privcall_in sealed)
{
    return holder->has_scalar && sealed.len == sizeof holder->sealed &&
           CRYPTO_memcmp(holder->sealed, sealed.data, sealed.len) == 0;
}

static struct holder *borrow_holder_of(privcall_in sealed)
{
    pthread_mutex_lock(&mutex);
    struct holder *holder = LIST_FIRST(&idle);
    while (holder != NULL && !holds(holder, sealed))
        holder = LIST_NEXT(holder, link);
    if (holder != NULL)
        LIST_REMOVE(holder, link);
    pthread_mutex_unlock(&mutex);
    return holder;
}

static void give_back(struct holder *holder)
{
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&idle, holder, link);
    pthread_mutex_unlock(&mutex);
}

size_t pc_ec_forget(privcall_in sealed)
{
    struct holder *holder;
    size_t count = 0;

    while ((holder = borrow_holder_of(sealed)) != NULL)
        destroy(holder); /* which wipes the scalar */
    pthread_mutex_lock(&mutex);
    for (holder = LIST_FIRST(&idle); holder != NULL; holder = LIST_NEXT(holder, link))
        count += holder->has_scalar;
    pthread_mutex_unlock(&mutex);
    return count;
}

static int scalar_size(const EC_KEY *key)
{
    return BN_num_bytes(EC_GROUP_get0_order(EC_KEY_get0_group(key)));
}

enum pc_reason pc_ec_pack(const EVP_PKEY *key, struct pc_ec_key *packed)
{
    int size = (EVP_PKEY_get_bits(key) + 7) / 8;
    BIGNUM *scalar = NULL;
    char name[64];

    memset(packed, 0, sizeof *packed);
    packed->mark = PC_EC_MARK;
    if (size > PC_EC_SCALAR_MAX || !EVP_PKEY_get_group_name(key, name, sizeof name, NULL))
        return PC_KEY_TYPE_UNSUPPORTED;
    packed->curve = OBJ_sn2nid(name);
    bool is_packed = EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_PRIV_KEY, &scalar) &&
                     BN_bn2binpad(scalar, packed->scalar, size) == size;
    BN_clear_free(scalar);
    return is_packed ? PC_KEY_OK : PC_KEY_DAMAGED;
}

/* BN_bin2bn skips leading zeros, and its time would count them. So it starts at the mark. */
static bool set_scalar(EC_KEY *key, const struct pc_ec_key *packed)
{
    int size = scalar_size(key);
    BIGNUM *scalar = BN_bin2bn((const unsigned char *)packed, 1 + size, NULL);
    bool is_set =
        scalar != NULL && BN_clear_bit(scalar, 8 * size) && EC_KEY_set_private_key(key, scalar);

    BN_clear_free(scalar);
    return is_set;
}

/* The same bytes as i2d_ECDSA_SIG(), which takes several times as long. */
static size_t encode(const ECDSA_SIG *signature, unsigned char *der)
{
    const BIGNUM *numbers[] = {ECDSA_SIG_get0_r(signature), ECDSA_SIG_get0_s(signature)};
    const int sizes[] = {BN_num_bits(numbers[0]) / 8 + 1, BN_num_bits(numbers[1]) / 8 + 1};
    unsigned char *end = der;

    ASN1_put_object(&end, 1, 2 + sizes[0] + 2 + sizes[1], V_ASN1_SEQUENCE, V_ASN1_UNIVERSAL);
    for (int i = 0; i < 2; i++) {
        ASN1_put_object(&end, 0, sizes[i], V_ASN1_INTEGER, V_ASN1_UNIVERSAL);
        end += BN_bn2binpad(numbers[i], end, sizes[i]);
    }
    return (size_t)(end - der);
}

static enum pc_reason sign(EC_KEY *key, const struct pc_key_request *request,
                           struct pc_answer *answer)
{
    /* ECDSA reads no more of a digest than the order is long. */
    size_t size = request->input.len < PC_EC_SCALAR_MAX ? request->input.len : PC_EC_SCALAR_MAX;
    const unsigned char *digest = pc_bytes_of(request->input);
    const EVP_MD *hash;
    ECDSA_SIG *signature;

    if (request->scheme.variant == PC_VARIANT_NONE)
        signature = ECDSA_do_sign(digest, (int)size, key);
    else if (request->scheme.variant == PC_VARIANT_DETERMINISTIC &&
             (hash = EVP_get_digestbynid(request->scheme.digest)) != NULL)
        signature = pc_sign_deterministically(EC_KEY_get0_group(key), EC_KEY_get0_private_key(key),
                                              hash, digest, size);
    else
        return PC_KEY_BAD_SCHEME;
    if (signature == NULL)
        return PC_KEY_BAD_INPUT;
    answer->size = encode(signature, answer->data);
    ECDSA_SIG_free(signature);
    return PC_KEY_OK;
}

/*
 * A peer of small order would give away bits of the scalar. Decoding refuses a point that is not
 * on the curve, and with a cofactor of 1 the curve has no such point but infinity, which fails.
 */
static enum pc_reason derive(const EC_KEY *key, privcall_in encoded, struct pc_answer *answer)
{
    const EC_GROUP *group = EC_KEY_get0_group(key);
    int written = 0;

    if (!BN_is_one(EC_GROUP_get0_cofactor(group)))
        return PC_KEY_BAD_SCHEME;
    EC_POINT *peer = EC_POINT_new(group);
    if (peer != NULL && EC_POINT_oct2point(group, peer, pc_bytes_of(encoded), encoded.len, NULL))
        written = ECDH_compute_key(answer->data, answer->size, peer, key, NULL);
    EC_POINT_free(peer);
    answer->size = (size_t)written;
    return written > 0 ? PC_KEY_OK : PC_KEY_BAD_INPUT;
}

static enum pc_reason operate_and_give_back(struct holder *holder,
                                            const struct pc_key_request *request,
                                            struct pc_answer *answer)
{
    enum pc_reason reason = PC_KEY_BAD_SCHEME;

    if (request->action == PC_SIGN)
        reason = sign(holder->key, request, answer);
    else if (request->action == PC_DERIVE)
        reason = derive(holder->key, request->input, answer);
    give_back(holder);
    return reason;
}

enum pc_reason pc_ec_operate(const struct pc_ec_key *key, privcall_in sealed,
                             const struct pc_key_request *request, struct pc_answer *answer)
{
    struct holder *holder = borrow(key->curve);

    if (holder == NULL)
        return PC_KEY_NO_MEMORY;
    /* Replacing a scalar wipes it. */
    if (!set_scalar(holder->key, key)) {
        destroy(holder);
        return PC_KEY_NO_MEMORY;
    }
    holder->has_scalar = sealed.len == sizeof holder->sealed;
    if (holder->has_scalar)
        memcpy(holder->sealed, sealed.data, sealed.len);
    return operate_and_give_back(holder, request, answer);
}

enum pc_reason pc_ec_operate_again(privcall_in sealed, const struct pc_key_request *request,
                                   struct pc_answer *answer)
{
    struct holder *holder = borrow_holder_of(sealed);

    return holder != NULL ? operate_and_give_back(holder, request, answer) : PC_KEY_LOST;
}
