#include "records.h"

#include <endian.h>
#include <openssl/ssl3.h>
#include <string.h>
#include <sys/socket.h>

#define HEADER_SIZE 5
#define TAG_SIZE    16
#define SALT_SIZE   4 /* the part of a nonce that comes before the record's number */
#define NUMBER_SIZE 8

static void prepare_exchange(struct pc_client *client)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "X25519");

    pc_require(key != NULL &&
                   EVP_PKEY_get_raw_public_key(key, client->share, &(size_t){PC_SHARE_SIZE}),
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
    client->empty_hash = pc_transcript_hash(client);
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

void pc_client_start(struct pc_client *client, int fd, bool is_tls_12)
{
    client->fd = fd;
    client->is_tls_12 = is_tls_12;
    client->in = client->out = (struct pc_direction){0};
    client->queued = client->received = client->taken = 0;
    pc_require(EVP_DigestInit_ex2(client->transcript, NULL, NULL), "start the transcript");
}

struct pc_secret pc_hmac(struct pc_client *client, const void *key, size_t key_size,
                         const void *data, size_t size)
{
    struct pc_secret result = {0};

    pc_require(EVP_MAC_init(client->mac, key, key_size, NULL) &&
                   EVP_MAC_update(client->mac, data, size) &&
                   EVP_MAC_final(client->mac, result.bytes, NULL, PC_HASH_SIZE),
               "compute an HMAC");
    return result;
}

static void add_to_transcript(struct pc_client *client, const void *data, size_t size)
{
    pc_require(EVP_DigestUpdate(client->transcript, data, size), "hash a message");
}

struct pc_secret pc_transcript_hash(const struct pc_client *client)
{
    EVP_MD_CTX *copy = EVP_MD_CTX_new();
    struct pc_secret hash = {0};

    pc_require(copy != NULL && EVP_MD_CTX_copy_ex(copy, client->transcript) &&
                   EVP_DigestFinal_ex(copy, hash.bytes, NULL),
               "hash the transcript");
    EVP_MD_CTX_free(copy);
    return hash;
}

struct pc_secret pc_agree(struct pc_client *client, const unsigned char *peer_share)
{
    struct pc_secret shared = {0};

    pc_require(EVP_PKEY_set1_encoded_public_key(client->peer, peer_share, PC_SHARE_SIZE) &&
                   EVP_PKEY_derive_set_peer_ex(client->exchange, client->peer, 0) > 0 &&
                   EVP_PKEY_derive(client->exchange, shared.bytes, &(size_t){PC_HASH_SIZE}) > 0,
               "agree on a key by X25519");
    return shared;
}

/* A record of TLS 1.2 starts with the end of its nonce. */
static size_t explicit_size(const struct pc_client *client)
{
    return client->is_tls_12 ? NUMBER_SIZE : 0;
}

/* Encrypts or decrypts, in place, the `size` bytes that come before a record's tag. */
static void transform(struct pc_client *client, struct pc_direction *way, unsigned char *header,
                      size_t size)
{
    EVP_CIPHER_CTX *cipher = client->cipher;
    unsigned char *body = header + HEADER_SIZE + explicit_size(client);
    unsigned char numbered[NUMBER_SIZE + HEADER_SIZE];
    unsigned char *associated = numbered + NUMBER_SIZE - explicit_size(client);
    uint64_t number = htobe64(way->sequence++);
    bool is_out = way == &client->out;
    struct pc_secret nonce = way->iv;
    int count;

    memcpy(mempcpy(numbered, &number, NUMBER_SIZE), header, HEADER_SIZE);
    if (client->is_tls_12) {
        memcpy(numbered + sizeof numbered - 2, &(uint16_t){htobe16((uint16_t)size)}, 2);
        if (is_out)
            memcpy(header + HEADER_SIZE, &number, NUMBER_SIZE);
    }
    for (int i = 0; i < NUMBER_SIZE; i++)
        nonce.bytes[SALT_SIZE + i] ^= client->is_tls_12 ? header[HEADER_SIZE + i] : numbered[i];
    pc_require(
        EVP_CipherInit_ex2(cipher, NULL, way->key.bytes, nonce.bytes, is_out, NULL) &&
            EVP_CipherUpdate(cipher, NULL, &count, associated,
                             (int)(numbered + sizeof numbered - associated)) &&
            EVP_CipherUpdate(cipher, body, &count, body, (int)size) &&
            (is_out || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, body + size)) &&
            EVP_CipherFinal_ex(cipher, body + size, &count) &&
            (!is_out || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, body + size)),
        "encrypt or decrypt a record");
}

void pc_queue_record(struct pc_client *client, unsigned char type, const void *data, size_t size)
{
    const bool is_encrypted = client->out.is_encrypted;
    unsigned char *header = client->output + client->queued;
    unsigned char *body = header + HEADER_SIZE + (is_encrypted ? explicit_size(client) : 0);

    if (type == SSL3_RT_HANDSHAKE)
        add_to_transcript(client, data, size);
    memcpy(body, data, size);
    if (is_encrypted && !client->is_tls_12) {
        body[size++] = type;
        type = SSL3_RT_APPLICATION_DATA;
    }
    size_t length = (size_t)(body - header) - HEADER_SIZE + size + (is_encrypted ? TAG_SIZE : 0);
    memcpy(header, (unsigned char[]){type, 3, 3, length >> 8, length & 0xff}, HEADER_SIZE);
    if (is_encrypted)
        transform(client, &client->out, header, size);
    client->queued += HEADER_SIZE + length;
}

void pc_send_queued(struct pc_client *client)
{
    pc_require(send(client->fd, client->output, client->queued, MSG_NOSIGNAL) ==
                   (ssize_t)client->queued,
               "send to the server");
    pc_require(client->taken == client->received, "go on: the server sent too much");
    client->queued = client->received = client->taken = 0;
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

struct pc_record pc_next_record(struct pc_client *client, unsigned char wanted_type)
{
    const size_t added = explicit_size(client) + TAG_SIZE;
    struct pc_record record;

    do {
        unsigned char *header = take(client, HEADER_SIZE);
        size_t size = (size_t)header[3] << 8 | header[4];
        record = (struct pc_record){header[0], take(client, size), size};
        if (client->in.is_encrypted && size > added) {
            transform(client, &client->in, header, size - added);
            record.data += explicit_size(client);
            record.size -= added;
            if (!client->is_tls_12)
                record.type = record.data[--record.size];
        }
    } while (record.type == SSL3_RT_CHANGE_CIPHER_SPEC);
    pc_require(record.type == wanted_type, "go on: the server sent an alert or a ticket");
    return record;
}

/* OpenSSL sends each message in a record of its own. */
struct pc_record pc_next_message(struct pc_client *client, unsigned char wanted_type)
{
    struct pc_record record = pc_next_record(client, SSL3_RT_HANDSHAKE);

    pc_require(record.size != 0 && record.data[0] == wanted_type, "go on: not a full handshake");
    add_to_transcript(client, record.data, record.size);
    return record;
}
