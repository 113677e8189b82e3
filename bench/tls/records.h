/* The load generator's connection: its records, its transcript and its X25519 key. */
#pragma once

#include "common.h"

#define PC_HASH_SIZE           32
#define PC_SHARE_SIZE          32
#define PC_MESSAGE_HEADER_SIZE 4
#define PC_MAX_FILE_KB         128

struct pc_secret {
    unsigned char bytes[PC_HASH_SIZE];
};

struct pc_direction {
    bool is_encrypted;
    struct pc_secret secret, key, iv;
    uint64_t sequence;
};

struct pc_record {
    unsigned char type;
    unsigned char *data;
    size_t size;
};

/* For one thread. */
struct pc_client {
    unsigned char share[PC_SHARE_SIZE];
    EVP_PKEY_CTX *exchange;
    EVP_PKEY *peer;
    EVP_MAC_CTX *mac;
    EVP_CIPHER_CTX *cipher;
    EVP_MD_CTX *transcript;
    struct pc_secret empty_hash;

    int fd;
    bool is_tls_12;
    struct pc_direction in, out;
    size_t queued, received, taken;
    unsigned char output[512];
    unsigned char input[(PC_MAX_FILE_KB + 4) * 1024];
};

struct pc_client *pc_client_new(void);
void pc_client_free(struct pc_client *client);
/* Forgets the last connection. */
void pc_client_start(struct pc_client *client, int fd, bool is_tls_12);

struct pc_secret pc_hmac(struct pc_client *client, const void *key, size_t key_size,
                         const void *data, size_t size);
struct pc_secret pc_transcript_hash(const struct pc_client *client);
struct pc_secret pc_agree(struct pc_client *client, const unsigned char *peer_share);

/* A handshake message also goes into the transcript. */
void pc_queue_record(struct pc_client *client, unsigned char type, const void *data, size_t size);
/* Sends what is queued. Records that were read earlier are then no longer valid. */
void pc_send_queued(struct pc_client *client);
struct pc_record pc_next_record(struct pc_client *client, unsigned char wanted_type);
struct pc_record pc_next_message(struct pc_client *client, unsigned char wanted_type);
