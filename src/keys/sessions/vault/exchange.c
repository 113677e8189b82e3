/* Key exchange. Only key shares come out plain. */
#include "keys/sessions/vault/failure.h"
#include "keys/sessions/vault/wrap.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <string.h>

#define BAD_SHARE "the peer's key share is not valid"
/* This holds P-521's private key, and the 400 bits that libcrypto takes for ffdhe8192. */
#define SCALAR_SIZE 72

static bool has_scalar(const struct pc_group *group)
{
    return group->family == PC_GROUP_EC || group->family == PC_GROUP_FFDHE;
}

/* Making a context or a key takes libcrypto long, so each thread keeps these for good. */
static _Thread_local struct {
    EVP_PKEY_CTX *context;
    EVP_PKEY *peer;
} kept[PC_GROUP_COUNT];

/* Gives NULL if libcrypto lacks the group. */
static EVP_PKEY_CTX *get_context(uint8_t number)
{
    const struct pc_group *group = &pc_groups[number];
    const char *type = !has_scalar(group)             ? group->algorithm
                       : group->family == PC_GROUP_EC ? "EC"
                                                      : "DH";

    if (kept[number].context == NULL)
        kept[number].context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    return kept[number].context;
}

/* This goes last in a list, which it ends for an algorithm that has only one group. */
static OSSL_PARAM group_param(const struct pc_group *group)
{
    return has_scalar(group) ? OSSL_PARAM_construct_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME,
                                                                (char *)group->algorithm, 0)
                             : OSSL_PARAM_construct_end();
}

/* `init` says whether to make a key pair, or only a place for a public key. */
static EVP_PKEY *new_key(uint8_t number, int (*init)(EVP_PKEY_CTX *))
{
    if (number >= PC_GROUP_COUNT)
        return NULL;
    const OSSL_PARAM params[] = {group_param(&pc_groups[number]), OSSL_PARAM_END};
    EVP_PKEY_CTX *context = get_context(number);
    EVP_PKEY *key = NULL;

    if (context != NULL && init(context) > 0 && EVP_PKEY_CTX_set_params(context, params) > 0)
        (void)EVP_PKEY_generate(context, &key);
    return key;
}

/* The key is this thread's, until its next call. */
static EVP_PKEY *read_share(uint8_t number, privcall_in share)
{
    if (number >= PC_GROUP_COUNT)
        return NULL;
    EVP_PKEY **key = &kept[number].peer;

    /* libcrypto lets nobody change a KEM's key. */
    if (*key == NULL || pc_groups[number].family == PC_GROUP_KEM) {
        EVP_PKEY_free(*key);
        *key = new_key(number, EVP_PKEY_paramgen_init);
    }
    return *key != NULL && EVP_PKEY_set1_encoded_public_key(*key, (const unsigned char *)share.data,
                                                            share.len) > 0
               ? *key
               : NULL;
}

/* Without its public half after it, a Montgomery key would cost another multiplication to read. */
static void describe_private(const struct pc_group *group, struct pc_plain *packed,
                             OSSL_PARAM params[3])
{
    size_t size = group->family == PC_GROUP_MONTGOMERY ? group->share_size : packed->size;

    params[0] =
        has_scalar(group)
            ? OSSL_PARAM_construct_BN(OSSL_PKEY_PARAM_PRIV_KEY, packed->bytes, size)
            : OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, packed->bytes, size);
    params[1] =
        group->family == PC_GROUP_MONTGOMERY
            ? OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PUB_KEY, packed->bytes + size, size)
            : group_param(group);
    params[2] = OSSL_PARAM_construct_end();
}

static bool put_private(privcall_out out, uint8_t number, const EVP_PKEY *key)
{
    const struct pc_group *group = &pc_groups[number];
    OSSL_PARAM params[3];
    PC_PLAIN(packed);

    packed.size = has_scalar(group)               ? SCALAR_SIZE
                  : group->family == PC_GROUP_KEM ? sizeof packed.bytes
                                                  : 2 * group->share_size;
    memset(packed.bytes, 0, packed.size);
    describe_private(group, &packed, params);
    if (has_scalar(group))
        params[1] = OSSL_PARAM_construct_end();
    if (!EVP_PKEY_get_params(key, params) || !OSSL_PARAM_modified(params))
        return false;
    if (group->family == PC_GROUP_KEM)
        packed.size = params[0].return_size;
    return pc_put_wrapped(out, PC_WRAP_EPHEMERAL_KEY + number, &packed);
}

/* Gives a context for the key, or NULL if it was not wrapped for this group. */
static EVP_PKEY_CTX *read_private(uint8_t number, privcall_in wrapped)
{
    OSSL_PARAM params[3];
    EVP_PKEY *key = NULL;
    PC_PLAIN(packed);

    if (number >= PC_GROUP_COUNT || !pc_unwrap(PC_WRAP_EPHEMERAL_KEY + number, wrapped, &packed))
        return NULL;
    describe_private(&pc_groups[number], &packed, params);
    EVP_PKEY_CTX *context = get_context(number);
    if (context != NULL && EVP_PKEY_fromdata_init(context) > 0)
        (void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params);
    context = key != NULL ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;
    EVP_PKEY_free(key);
    return context;
}

/* Gives a bit for each group that this libcrypto has. */
PRIVCALL_DEFINE(list_groups)
{
    int64_t groups = 0;

    for (size_t number = 0; number < PC_GROUP_COUNT; number++)
        groups |= (int64_t)(get_context(number) != NULL) << number;
    ERR_clear_error();
    return groups;
}

PRIVCALL_DEFINE(generate, uint8_t, group, privcall_out, share, privcall_out, wrapped)
{
    EVP_PKEY *key = new_key(group, EVP_PKEY_keygen_init);
    unsigned char encoded[PC_SHARE_MAX];
    size_t size = 0;
    bool is_done = key != NULL &&
                   EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, encoded,
                                                   sizeof encoded, &size) &&
                   privcall_put(share, encoded, size) == 0 && put_private(wrapped, group, key);

    EVP_PKEY_free(key);
    return pc_result_of(is_done, "cannot make an ephemeral key");
}

/* Setting the peer checks its key, so that no chosen share can tell anything of ours. */
PRIVCALL_DEFINE(derive, uint8_t, group, privcall_in, wrapped, privcall_in, share, privcall_out, out)
{
    const OSSL_PARAM keep_zeros[] = {OSSL_PARAM_uint(OSSL_EXCHANGE_PARAM_PAD, &(unsigned){1}),
                                     OSSL_PARAM_END};
    EVP_PKEY_CTX *context = read_private(group, wrapped);
    EVP_PKEY *peer = read_share(group, share);
    PC_PLAIN(shared);

    shared.size = PC_SHARED_MAX;
    bool is_done = context != NULL && peer != NULL &&
                   EVP_PKEY_derive_init_ex(context, keep_zeros) > 0 &&
                   EVP_PKEY_derive_set_peer(context, peer) > 0 &&
                   EVP_PKEY_derive(context, shared.bytes, &shared.size) > 0 &&
                   pc_put_wrapped(out, PC_WRAP_SHARED_SECRET, &shared);
    EVP_PKEY_CTX_free(context);
    return pc_result_of(is_done, BAD_SHARE);
}

PRIVCALL_DEFINE(encapsulate, uint8_t, group, privcall_in, share, privcall_out, ciphertext,
                privcall_out, out)
{
    EVP_PKEY *peer = read_share(group, share);
    EVP_PKEY_CTX *context = peer != NULL ? EVP_PKEY_CTX_new_from_pkey(NULL, peer, NULL) : NULL;
    unsigned char encoded[PC_SHARE_MAX];
    size_t size = sizeof encoded;
    PC_PLAIN(shared);

    shared.size = PC_SHARED_MAX;
    bool is_done = context != NULL && pc_groups[group].family == PC_GROUP_KEM &&
                   EVP_PKEY_encapsulate_init(context, NULL) > 0 &&
                   EVP_PKEY_encapsulate(context, encoded, &size, shared.bytes, &shared.size) > 0 &&
                   privcall_put(ciphertext, encoded, size) == 0 &&
                   pc_put_wrapped(out, PC_WRAP_SHARED_SECRET, &shared);
    EVP_PKEY_CTX_free(context);
    return pc_result_of(is_done, BAD_SHARE);
}

PRIVCALL_DEFINE(decapsulate, uint8_t, group, privcall_in, wrapped, privcall_in, ciphertext,
                privcall_out, out)
{
    EVP_PKEY_CTX *context = read_private(group, wrapped);
    PC_PLAIN(shared);

    shared.size = PC_SHARED_MAX;
    bool is_done =
        context != NULL && pc_groups[group].family == PC_GROUP_KEM &&
        EVP_PKEY_decapsulate_init(context, NULL) > 0 &&
        EVP_PKEY_decapsulate(context, shared.bytes, &shared.size,
                             (const unsigned char *)ciphertext.data, ciphertext.len) > 0 &&
        pc_put_wrapped(out, PC_WRAP_SHARED_SECRET, &shared);
    EVP_PKEY_CTX_free(context);
    return pc_result_of(is_done, BAD_SHARE);
}
