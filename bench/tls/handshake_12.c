/* The client's messages and key schedule in TLS 1.2, with ECDHE and the extended master secret. */
#include "handshake.h"

#include <openssl/ssl3.h>
#include <string.h>

#define CLIENT_RANDOM "32 bytes that need not be random"
#define KEY_SIZE      16
#define SALT_SIZE     4
#define PROOF_SIZE    12

static const char hello[] = "\x01\x00\x00\x45\x03\x03" CLIENT_RANDOM /* TLS 1.2 */
                            "\x00"                                   /* no session */
                            "\x00\x04\xc0\x2f\xc0\x2b" /* AES-128-GCM, with RSA or ECDSA */
                            "\x01\x00"                 /* no compression */
                            "\x00\x18"                 /* extensions: */
                            "\x00\x17\x00\x00"         /* extended master secret */
                            "\x00\x0a\x00\x06\x00\x04\x00\x1d\x00\x17"  /* X25519; P-256 to sign */
                            "\x00\x0d\x00\x06\x00\x04\x04\x03\x08\x04"; /* ECDSA, PSS */
/* In the ServerKeyExchange, what comes before an X25519 key. */
static const char share_start[] = "\x03\x00\x1d\x20";

struct two_blocks {
    unsigned char bytes[2 * PC_HASH_SIZE];
};

static struct two_blocks prf(struct pc_client *client, const void *key, size_t key_size,
                             const char *label, const void *seed, size_t seed_size)
{
    unsigned char input[128], *text = input + PC_HASH_SIZE;
    unsigned char *end = mempcpy(stpcpy((char *)text, label), seed, seed_size);
    struct pc_secret chain = pc_hmac(client, key, key_size, text, (size_t)(end - text));
    struct two_blocks result;

    for (size_t at = 0; at < sizeof result; at += PC_HASH_SIZE) {
        memcpy(input, chain.bytes, PC_HASH_SIZE);
        struct pc_secret block = pc_hmac(client, key, key_size, input, (size_t)(end - input));
        memcpy(result.bytes + at, block.bytes, PC_HASH_SIZE);
        chain = pc_hmac(client, key, key_size, input, PC_HASH_SIZE);
    }
    return result;
}

/* Gives the shared secret. `randoms` gets the server's and then the client's. */
static struct pc_secret exchange_keys(struct pc_client *client, struct two_blocks *randoms)
{
    const size_t random_at = PC_MESSAGE_HEADER_SIZE + 2;
    const size_t share_at = PC_MESSAGE_HEADER_SIZE + sizeof share_start - 1;
    unsigned char ours[PC_MESSAGE_HEADER_SIZE + 1 + PC_SHARE_SIZE] = {
        SSL3_MT_CLIENT_KEY_EXCHANGE, 0, 0, 1 + PC_SHARE_SIZE, PC_SHARE_SIZE};

    pc_queue_record(client, SSL3_RT_HANDSHAKE, hello, sizeof hello - 1);
    pc_send_queued(client);
    struct pc_record greeting = pc_next_message(client, SSL3_MT_SERVER_HELLO);
    pc_next_message(client, SSL3_MT_CERTIFICATE);
    struct pc_record theirs = pc_next_message(client, SSL3_MT_SERVER_KEY_EXCHANGE);
    pc_next_message(client, SSL3_MT_SERVER_DONE);
    pc_require(
        greeting.size > random_at + SSL3_RANDOM_SIZE && theirs.size > share_at + PC_SHARE_SIZE &&
            memcmp(theirs.data + PC_MESSAGE_HEADER_SIZE, share_start, sizeof share_start - 1) == 0,
        "find the server's X25519 key");
    mempcpy(mempcpy(randoms->bytes, greeting.data + random_at, SSL3_RANDOM_SIZE), CLIENT_RANDOM,
            SSL3_RANDOM_SIZE);
    memcpy(ours + sizeof ours - PC_SHARE_SIZE, client->share, PC_SHARE_SIZE);
    pc_queue_record(client, SSL3_RT_HANDSHAKE, ours, sizeof ours);
    return pc_agree(client, theirs.data + share_at);
}

/* The block has the client's key and the server's, and then their salts. */
static struct pc_direction direction_for(const struct two_blocks *block, size_t is_server)
{
    struct pc_direction way = {.is_encrypted = true};

    memcpy(way.key.bytes, block->bytes + is_server * KEY_SIZE, KEY_SIZE);
    memcpy(way.iv.bytes, block->bytes + (size_t)2 * KEY_SIZE + is_server * SALT_SIZE, SALT_SIZE);
    return way;
}

void pc_shake_hands_12(struct pc_client *client, int fd)
{
    unsigned char finished[PC_MESSAGE_HEADER_SIZE + PROOF_SIZE] = {SSL3_MT_FINISHED, 0, 0,
                                                                   PROOF_SIZE};
    struct two_blocks randoms;

    pc_client_start(client, fd, true);
    struct pc_secret shared = exchange_keys(client, &randoms);
    struct pc_secret hash = pc_transcript_hash(client);
    struct two_blocks master =
        prf(client, &shared, sizeof shared, "extended master secret", &hash, sizeof hash);
    struct two_blocks block =
        prf(client, &master, SSL3_MASTER_SECRET_SIZE, "key expansion", &randoms, sizeof randoms);
    struct two_blocks proof =
        prf(client, &master, SSL3_MASTER_SECRET_SIZE, "client finished", &hash, sizeof hash);

    memcpy(finished + PC_MESSAGE_HEADER_SIZE, proof.bytes, PROOF_SIZE);
    pc_queue_record(client, SSL3_RT_CHANGE_CIPHER_SPEC, "\x01", 1);
    client->out = direction_for(&block, 0);
    client->in = direction_for(&block, 1);
    pc_queue_record(client, SSL3_RT_HANDSHAKE, finished, sizeof finished);
    pc_send_queued(client);
    pc_next_message(client, SSL3_MT_FINISHED);
}
