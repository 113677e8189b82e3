/* The client's messages and key schedule, with one cipher suite and one group. */
#include "handshake.h"

#include "common.h"

#include <openssl/ssl3.h>
#include <string.h>
#include <sys/socket.h>

#define HASH_SIZE           32
#define SHARE_SIZE          32
#define IV_SIZE             12
#define TAG_SIZE            16
#define RECORD_HEADER_SIZE  5
#define MESSAGE_HEADER_SIZE 4

/* All of the ClientHello but the key share, which comes last. */
static const char hello_start[] = "\x16\x03\x01\x00\x72"
                                  "\x01\x00\x00\x6e\x03\x03"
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
static const char request[] = "GET /nothing HTTP/1.0\r\n\r\n";
static const char answer[] = "HTTP/1.1 204 ";

struct secret {
    unsigned char bytes[HASH_SIZE];
};

struct direction {
    struct secret secret, key, iv;
    unsigned char sequence; /* a connection has a handful of records */
};

struct record {
    unsigned char type;
    unsigned char *data;
    size_t size;
};

struct pc_client {
    unsigned char hello[sizeof hello_start - 1 + SHARE_SIZE];
    EVP_PKEY_CTX *exchange;
    EVP_PKEY *peer;
    EVP_MAC_CTX *mac;
    EVP_CIPHER_CTX *cipher;
    EVP_MD_CTX *transcript;
    struct secret empty_hash, handshake_salt;

    int fd;
    struct direction in, out;
    size_t received, taken;
    unsigned char input[16384];
};

static const struct secret zeros;

static struct secret hmac(struct pc_client *client, struct secret key, const void *data,
                          size_t size)
{
    struct secret result = {0};

    pc_require(EVP_MAC_init(client->mac, key.bytes, HASH_SIZE, NULL) &&
                   EVP_MAC_update(client->mac, data, size) &&
                   EVP_MAC_final(client->mac, result.bytes, NULL, HASH_SIZE),
               "compute an HMAC");
    return result;
}

/* HKDF-Expand-Label, for at most one block. `context` may be NULL. */
static struct secret expand(struct pc_client *client, struct secret secret, const char *label,
                            const struct secret *context, unsigned char size)
{
    unsigned char info[64] = {0, size};
    unsigned char *end = (unsigned char *)stpcpy(stpcpy((char *)info + 3, "tls13 "), label);

    info[2] = (unsigned char)(end - info - 3);
    *end++ = context != NULL ? HASH_SIZE : 0;
    if (context != NULL)
        end = mempcpy(end, context->bytes, HASH_SIZE);
    *end++ = 1;
    return hmac(client, secret, info, (size_t)(end - info));
}

static struct secret next_salt(struct pc_client *client, struct secret secret)
{
    return expand(client, secret, "derived", &client->empty_hash, HASH_SIZE);
}

static void add_to_transcript(struct pc_client *client, const void *data, size_t size)
{
    pc_require(EVP_DigestUpdate(client->transcript, data, size), "hash a message");
}

static struct secret transcript_hash(const struct pc_client *client)
{
    EVP_MD_CTX *copy = EVP_MD_CTX_new();
    struct secret hash = {0};

    pc_require(copy != NULL && EVP_MD_CTX_copy_ex(copy, client->transcript) &&
                   EVP_DigestFinal_ex(copy, hash.bytes, NULL),
               "hash the transcript");
    EVP_MD_CTX_free(copy);
    return hash;
}

static struct direction direction_for(struct pc_client *client, struct secret stage,
                                      const char *label)
{
    struct secret hash = transcript_hash(client);
    struct secret secret = expand(client, stage, label, &hash, HASH_SIZE);

    return (struct direction){.secret = secret,
                              .key = expand(client, secret, "key", NULL, 16),
                              .iv = expand(client, secret, "iv", NULL, IV_SIZE)};
}

/* Encrypts or decrypts, in place, the `size` bytes between a record's header and its tag. */
static void transform(struct pc_client *client, struct direction *way, unsigned char *header,
                      size_t size)
{
    EVP_CIPHER_CTX *cipher = client->cipher;
    unsigned char *body = header + RECORD_HEADER_SIZE;
    bool is_out = way == &client->out;
    struct secret nonce = way->iv;
    int count;

    nonce.bytes[IV_SIZE - 1] ^= way->sequence++;
    pc_require(
        EVP_CipherInit_ex2(cipher, NULL, way->key.bytes, nonce.bytes, is_out, NULL) &&
            EVP_CipherUpdate(cipher, NULL, &count, header, RECORD_HEADER_SIZE) &&
            EVP_CipherUpdate(cipher, body, &count, body, (int)size) &&
            (is_out || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, body + size)) &&
            EVP_CipherFinal_ex(cipher, body + size, &count) &&
            (!is_out || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, body + size)),
        "encrypt or decrypt a record");
}

/* Gives the end of the record that it writes at `header`. */
static unsigned char *seal(struct pc_client *client, unsigned char *header, unsigned char type,
                           const void *data, unsigned char size)
{
    const unsigned char start[] = {SSL3_RT_APPLICATION_DATA, 3, 3, 0, size + 1 + TAG_SIZE};
    unsigned char *end = mempcpy(mempcpy(header, start, sizeof start), data, size);

    *end++ = type;
    transform(client, &client->out, header, size + 1U);
    return end + TAG_SIZE;
}

static void send_all(const struct pc_client *client, const void *data, size_t size)
{
    pc_require(send(client->fd, data, size, MSG_NOSIGNAL) == (ssize_t)size, "send to the server");
}

static unsigned char *take(struct pc_client *client, size_t size)
{
    while (client->received - client->taken < size) {
        ssize_t count = recv(client->fd, client->input + client->received,
                             sizeof client->input - client->received, 0);
        pc_require(count > 0, "get the server's answer");
        client->received += (size_t)count;
    }
    client->taken += size;
    return client->input + client->taken - size;
}

static struct record next_record(struct pc_client *client, unsigned char wanted_type)
{
    struct record record;

    do {
        unsigned char *header = take(client, RECORD_HEADER_SIZE);
        size_t size = (size_t)header[3] << 8 | header[4];
        record = (struct record){header[0], take(client, size), size};
        if (record.type == SSL3_RT_APPLICATION_DATA && size > TAG_SIZE) {
            transform(client, &client->in, header, size - TAG_SIZE);
            record.size -= TAG_SIZE + 1;
            record.type = record.data[record.size];
        }
    } while (record.type == SSL3_RT_CHANGE_CIPHER_SPEC);
    pc_require(record.type == wanted_type, "go on: the server sent an alert or a ticket");
    return record;
}

/* OpenSSL sends each message in a record of its own. */
static struct record next_message(struct pc_client *client, unsigned char wanted_type)
{
    struct record record = next_record(client, SSL3_RT_HANDSHAKE);

    pc_require(record.size != 0 && record.data[0] == wanted_type, "go on: not a full handshake");
    add_to_transcript(client, record.data, record.size);
    return record;
}

/* Gives the handshake secret. */
static struct secret exchange_hellos(struct pc_client *client)
{
    const size_t skip = sizeof share_start - 1;
    struct secret shared = {0};

    send_all(client, client->hello, sizeof client->hello);
    pc_require(EVP_DigestInit_ex2(client->transcript, NULL, NULL), "start the transcript");
    add_to_transcript(client, client->hello + RECORD_HEADER_SIZE,
                      sizeof client->hello - RECORD_HEADER_SIZE);
    struct record hello = next_message(client, SSL3_MT_SERVER_HELLO);
    const unsigned char *share =
        hello.size > SHARE_SIZE ? memmem(hello.data, hello.size - SHARE_SIZE, share_start, skip)
                                : NULL;
    pc_require(share != NULL &&
                   EVP_PKEY_set1_encoded_public_key(client->peer, share + skip, SHARE_SIZE) &&
                   EVP_PKEY_derive_set_peer_ex(client->exchange, client->peer, 0) > 0 &&
                   EVP_PKEY_derive(client->exchange, shared.bytes, &(size_t){HASH_SIZE}) > 0,
               "agree on a key by X25519");
    return hmac(client, client->handshake_salt, shared.bytes, HASH_SIZE);
}

static void finish_and_ask(struct pc_client *client, struct secret handshake)
{
    unsigned char finished[MESSAGE_HEADER_SIZE + HASH_SIZE] = {SSL3_MT_FINISHED, 0, 0, HASH_SIZE};
    unsigned char flight[256];
    struct secret key = expand(client, client->out.secret, "finished", NULL, HASH_SIZE);
    struct secret hash = transcript_hash(client);
    struct secret proof = hmac(client, key, hash.bytes, HASH_SIZE);
    struct secret master = hmac(client, next_salt(client, handshake), zeros.bytes, HASH_SIZE);

    memcpy(finished + MESSAGE_HEADER_SIZE, proof.bytes, HASH_SIZE);
    unsigned char *end = seal(client, flight, SSL3_RT_HANDSHAKE, finished, sizeof finished);
    client->out = direction_for(client, master, "c ap traffic");
    client->in = direction_for(client, master, "s ap traffic");
    end = seal(client, end, SSL3_RT_APPLICATION_DATA, request, sizeof request - 1);
    send_all(client, flight, (size_t)(end - flight));
}

void pc_client_request(struct pc_client *client, int fd)
{
    client->fd = fd;
    client->received = client->taken = 0;
    struct secret handshake = exchange_hellos(client);
    client->out = direction_for(client, handshake, "c hs traffic");
    client->in = direction_for(client, handshake, "s hs traffic");
    next_message(client, SSL3_MT_ENCRYPTED_EXTENSIONS);
    next_message(client, SSL3_MT_CERTIFICATE);
    next_message(client, SSL3_MT_CERTIFICATE_VERIFY);
    next_message(client, SSL3_MT_FINISHED);
    finish_and_ask(client, handshake);
    struct record reply = next_record(client, SSL3_RT_APPLICATION_DATA);
    pc_require(reply.size >= strlen(answer) && memcmp(reply.data, answer, strlen(answer)) == 0,
               "go on: the server's answer is not 204");
}

static void prepare_exchange(struct pc_client *client)
{
    unsigned char *share = mempcpy(client->hello, hello_start, sizeof hello_start - 1);
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");

    pc_require(key != NULL && EVP_PKEY_get_raw_public_key(key, share, &(size_t){SHARE_SIZE}),
               "make an X25519 key");
    client->peer = EVP_PKEY_dup(key);
    client->exchange = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    pc_require(client->peer != NULL && EVP_PKEY_derive_init(client->exchange) > 0, "start X25519");
    EVP_PKEY_free(key);
}

struct pc_client *pc_client_new(void)
{
    const OSSL_PARAM sha256[] = {OSSL_PARAM_utf8_string("digest", "SHA256", 6), OSSL_PARAM_END};
    struct pc_client *client = calloc(1, sizeof *client);
    EVP_MAC *mac = EVP_MAC_fetch(NULL, "HMAC", NULL);

    if (client == NULL || mac == NULL)
        abort();
    prepare_exchange(client);
    client->mac = EVP_MAC_CTX_new(mac);
    client->cipher = EVP_CIPHER_CTX_new();
    client->transcript = EVP_MD_CTX_new();
    EVP_MAC_free(mac);
    pc_require(client->mac != NULL && client->cipher != NULL && client->transcript != NULL &&
                   EVP_MAC_CTX_set_params(client->mac, sha256) &&
                   EVP_CipherInit_ex2(client->cipher, EVP_aes_128_gcm(), NULL, NULL, 1, NULL) &&
                   EVP_DigestInit_ex2(client->transcript, EVP_sha256(), NULL),
               "start a client");
    client->empty_hash = transcript_hash(client);
    client->handshake_salt = next_salt(client, hmac(client, zeros, zeros.bytes, HASH_SIZE));
    return client;
}

void pc_client_free(struct pc_client *client)
{
    EVP_PKEY_CTX_free(client->exchange);
    EVP_PKEY_free(client->peer);
    EVP_MAC_CTX_free(client->mac);
    EVP_CIPHER_CTX_free(client->cipher);
    EVP_MD_CTX_free(client->transcript);
    free(client);
}
