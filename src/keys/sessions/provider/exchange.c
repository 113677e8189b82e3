/* Key exchange and encapsulation. libssl gets the shared secret wrapped. */
#include "keys/sessions/provider/connection.h"
#include "keys/sessions/provider/groups.h"
#include "keys/sessions/provider/state.h"

#include <stdlib.h>

/* libssl holds both keys for as long as the operation. */
struct key_exchange {
    const struct pc_ephemeral *key;
    const struct pc_ephemeral *peer;
};

static void *new_exchange(void *provider)
{
    (void)provider;
    return calloc(1, sizeof(struct key_exchange));
}

static int init(struct key_exchange *exchange, const struct pc_ephemeral *key,
                const OSSL_PARAM *params)
{
    (void)params;
    exchange->key = key;
    return 1;
}

static int set_peer(struct key_exchange *exchange, const struct pc_ephemeral *peer)
{
    exchange->peer = peer;
    return peer->group == exchange->key->group;
}

static int note(bool is_done)
{
    if (is_done)
        pc_state_note_exchange();
    return is_done;
}

static int derive(const struct key_exchange *exchange, unsigned char *secret, size_t *size,
                  size_t room)
{
    const struct pc_ephemeral *key = exchange->key;
    const struct pc_ephemeral *peer = exchange->peer;

    *size = secret != NULL ? room : PC_SHARED_MAX;
    return secret == NULL ||
           note(peer != NULL && PC_CALL(derive, NULL, key->group, key->wrapped, key->wrapped_size,
                                        peer->share, peer->share_size, secret, size));
}

/* The caller has the room that the first call, with no buffers, asked for. */
static int encapsulate(const struct key_exchange *exchange, unsigned char *ciphertext,
                       size_t *ciphertext_size, unsigned char *secret, size_t *size)
{
    const struct pc_ephemeral *peer = exchange->key;

    *ciphertext_size = PC_SHARE_MAX;
    *size = PC_SHARED_MAX;
    return ciphertext == NULL ||
           note(PC_CALL(encapsulate, NULL, peer->group, peer->share, peer->share_size, ciphertext,
                        ciphertext_size, secret, size));
}

static int decapsulate(const struct key_exchange *exchange, unsigned char *secret, size_t *size,
                       const unsigned char *ciphertext, size_t ciphertext_size)
{
    const struct pc_ephemeral *key = exchange->key;

    *size = PC_SHARED_MAX;
    return secret == NULL ||
           note(PC_CALL(decapsulate, NULL, key->group, key->wrapped, key->wrapped_size, ciphertext,
                        ciphertext_size, secret, size));
}

const OSSL_DISPATCH pc_ephemeral_exchange[] = {
    PC_FUNCTION(KEYEXCH_NEWCTX, new_exchange), PC_FUNCTION(KEYEXCH_FREECTX, free),
    PC_FUNCTION(KEYEXCH_INIT, init),           PC_FUNCTION(KEYEXCH_SET_PEER, set_peer),
    PC_FUNCTION(KEYEXCH_DERIVE, derive),       {0},
};

static const OSSL_DISPATCH kem_functions[] = {
    PC_FUNCTION(KEM_NEWCTX, new_exchange),
    PC_FUNCTION(KEM_FREECTX, free),
    PC_FUNCTION(KEM_ENCAPSULATE_INIT, init),
    PC_FUNCTION(KEM_ENCAPSULATE, encapsulate),
    PC_FUNCTION(KEM_DECAPSULATE_INIT, init),
    PC_FUNCTION(KEM_DECAPSULATE, decapsulate),
    {0},
};

const OSSL_ALGORITHM pc_ephemeral_kems[] = {
    {PC_EXCHANGE_NAME, PC_SESSIONS_PROPERTIES, kem_functions, NULL}, {0}};
