/* The client's messages and key schedule in TLS 1.3, with one cipher suite and one group. */
#include "handshake.h"

#include <openssl/ssl3.h>
#include <string.h>

#define IV_SIZE 12

/* All of the ClientHello but the key share, which comes last. */
static const char hello_start[] = "\x01\x00\x00\x6e\x03\x03"
                                  "32 bytes that need not be random"
                                  "\x00"                                     /* no session */
                                  "\x00\x02\x13\x01"                         /* AES-128-GCM */
                                  "\x01\x00"                                 /* no compression */
                                  "\x00\x43"                                 /* extensions: */
                                  "\x00\x2b\x00\x03\x02\x03\x04"             /* TLS 1.3 */
                                  "\x00\x0a\x00\x04\x00\x02\x00\x1d"         /* X25519 */
                                  "\x00\x0d\x00\x06\x00\x04\x04\x03\x08\x04" /* ECDSA, PSS */
                                  "\x00\x33\x00\x26\x00\x24\x00\x1d\x00\x20";
/* In the ServerHello, what comes before the key share. */
static const char share_start[] = "\x00\x33\x00\x24\x00\x1d\x00\x20";

static const struct pc_secret zeros;

static struct pc_secret hmac(struct pc_client *client, struct pc_secret key, struct pc_secret data)
{
    return pc_hmac(client, key.bytes, PC_HASH_SIZE, data.bytes, PC_HASH_SIZE);
}

/* HKDF-Expand-Label, for at most one block. `context` may be NULL. */
static struct pc_secret expand(struct pc_client *client, struct pc_secret secret, const char *label,
                               const struct pc_secret *context, unsigned char size)
{
    unsigned char info[64] = {0, size};
    unsigned char *end = (unsigned char *)stpcpy(stpcpy((char *)info + 3, "tls13 "), label);

    info[2] = (unsigned char)(end - info - 3);
    *end++ = context != NULL ? PC_HASH_SIZE : 0;
    if (context != NULL)
        end = mempcpy(end, context->bytes, PC_HASH_SIZE);
    *end++ = 1;
    return pc_hmac(client, secret.bytes, PC_HASH_SIZE, info, (size_t)(end - info));
}

static struct pc_secret next_stage(struct pc_client *client, struct pc_secret stage,
                                   struct pc_secret input)
{
    return hmac(client, expand(client, stage, "derived", &client->empty_hash, PC_HASH_SIZE), input);
}

static struct pc_direction direction_for(struct pc_client *client, struct pc_secret stage,
                                         const char *label)
{
    struct pc_secret hash = pc_transcript_hash(client);
    struct pc_secret secret = expand(client, stage, label, &hash, PC_HASH_SIZE);

    return (struct pc_direction){.is_encrypted = true,
                                 .secret = secret,
                                 .key = expand(client, secret, "key", NULL, 16),
                                 .iv = expand(client, secret, "iv", NULL, IV_SIZE)};
}

/* Gives the handshake secret. */
static struct pc_secret exchange_hellos(struct pc_client *client)
{
    const size_t skip = sizeof share_start - 1;
    unsigned char ours[sizeof hello_start - 1 + PC_SHARE_SIZE];

    memcpy(mempcpy(ours, hello_start, sizeof hello_start - 1), client->share, PC_SHARE_SIZE);
    pc_queue_record(client, SSL3_RT_HANDSHAKE, ours, sizeof ours);
    pc_send_queued(client);
    struct pc_record hello = pc_next_message(client, SSL3_MT_SERVER_HELLO);
    const unsigned char *share =
        hello.size > PC_SHARE_SIZE
            ? memmem(hello.data, hello.size - PC_SHARE_SIZE, share_start, skip)
            : NULL;
    pc_require(share != NULL, "find the server's X25519 key");
    return next_stage(client, hmac(client, zeros, zeros), pc_agree(client, share + skip));
}

static void finish(struct pc_client *client, struct pc_secret handshake)
{
    unsigned char finished[PC_MESSAGE_HEADER_SIZE + PC_HASH_SIZE] = {SSL3_MT_FINISHED, 0, 0,
                                                                     PC_HASH_SIZE};
    struct pc_secret key = expand(client, client->out.secret, "finished", NULL, PC_HASH_SIZE);
    struct pc_secret proof = hmac(client, key, pc_transcript_hash(client));
    struct pc_secret master = next_stage(client, handshake, zeros);
    struct pc_direction out = direction_for(client, master, "c ap traffic");

    client->in = direction_for(client, master, "s ap traffic");
    memcpy(finished + PC_MESSAGE_HEADER_SIZE, proof.bytes, PC_HASH_SIZE);
    pc_queue_record(client, SSL3_RT_HANDSHAKE, finished, sizeof finished);
    client->out = out;
}

void pc_shake_hands_13(struct pc_client *client, int fd)
{
    pc_client_start(client, fd, false);
    struct pc_secret handshake = exchange_hellos(client);
    client->out = direction_for(client, handshake, "c hs traffic");
    client->in = direction_for(client, handshake, "s hs traffic");
    pc_next_message(client, SSL3_MT_ENCRYPTED_EXTENSIONS);
    pc_next_message(client, SSL3_MT_CERTIFICATE);
    pc_next_message(client, SSL3_MT_CERTIFICATE_VERIFY);
    pc_next_message(client, SSL3_MT_FINISHED);
    finish(client, handshake);
}
