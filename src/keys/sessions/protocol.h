/*
 * What the session provider and its vault send each other.
 *
 * The vault keeps nothing for a connection. libssl holds each secret, wrapped under a key that only
 * the vault has, and hands it back for the next step. Nothing tells a provider when a secret dies,
 * and unlike a handle, a wrapped value outlives fork and a restart of the vault.
 */
#pragma once

#include <stdint.h>

/* A wrapped value is as long as the plain one, but libssl lets these two grow by a check. */
#define PC_WRAP_CHECK_SIZE 16
#define PC_EPHEMERAL_MAX   (3168 + PC_WRAP_CHECK_SIZE) /* ML-KEM-1024's private key */
#define PC_SHARED_MAX      (1024 + PC_WRAP_CHECK_SIZE) /* ffdhe8192's shared secret */
#define PC_SHARE_MAX       1568                        /* ML-KEM-1024's key share */

#define PC_RECORD_KEY_MAX    32
#define PC_RECORD_SALT_SIZE  4 /* the part of a TLS 1.2 nonce that comes from the key block */
#define PC_RECORD_NONCE_SIZE 12
#define PC_RECORD_AAD_MAX    13
#define PC_RECORD_TAG_SIZE   16

enum pc_record_cipher {
    PC_RECORD_AES_128_GCM,
    PC_RECORD_AES_256_GCM,
    PC_RECORD_CHACHA20_POLY1305,
    PC_RECORD_CIPHER_COUNT
};

#define PC_RECORD_NAME_AES_128_GCM       "AES-128-GCM"
#define PC_RECORD_NAME_AES_256_GCM       "AES-256-GCM"
#define PC_RECORD_NAME_CHACHA20_POLY1305 "ChaCha20-Poly1305"

static inline unsigned pc_record_key_size(enum pc_record_cipher cipher)
{
    return cipher == PC_RECORD_AES_128_GCM ? 16 : PC_RECORD_KEY_MAX;
}

struct pc_record_key {
    uint8_t wrapped[PC_RECORD_KEY_MAX + PC_RECORD_SALT_SIZE]; /* the key, any salt, then zeros */
    uint8_t cipher;
    uint8_t has_salt; /* in TLS 1.2, where it stands in for the start of the nonce */
};

struct pc_tls_record {
    struct pc_record_key key;
    uint8_t is_sending;
    uint8_t aad_size;
    uint8_t aad[PC_RECORD_AAD_MAX];
    uint8_t nonce[PC_RECORD_NONCE_SIZE];
    uint8_t tag[PC_RECORD_TAG_SIZE]; /* of a record that was received */
};

/* What `crypt_record` gives for a wrong tag. */
#define PC_RECORD_FORGED 1

/* What `expand` gives. */
enum pc_expanded {
    PC_EXPANDED_SECRET,
    PC_EXPANDED_KEY,
    PC_EXPANDED_PLAIN
};

enum pc_group_family {
    PC_GROUP_MONTGOMERY,
    PC_GROUP_EC,
    PC_GROUP_FFDHE,
    PC_GROUP_KEM
};

/*
 * Name in TLS, number in TLS, family, libcrypto's algorithm, bits, bits of security, share size.
 * The hybrids with NIST's curves are missing, since libcrypto cannot export their private keys.
 */
/* clang-format off */
#define PC_EACH_GROUP(each)                                                     \
    each("x25519", 29, MONTGOMERY, "X25519", 253, 128, 32)                      \
    each("x448", 30, MONTGOMERY, "X448", 448, 224, 56)                          \
    each("secp256r1", 23, EC, "P-256", 256, 128, 65)                            \
    each("secp384r1", 24, EC, "P-384", 384, 192, 97)                            \
    each("secp521r1", 25, EC, "P-521", 521, 256, 133)                           \
    each("ffdhe2048", 256, FFDHE, "ffdhe2048", 2048, 112, 256)                  \
    each("ffdhe3072", 257, FFDHE, "ffdhe3072", 3072, 128, 384)                  \
    each("ffdhe4096", 258, FFDHE, "ffdhe4096", 4096, 128, 512)                  \
    each("ffdhe6144", 259, FFDHE, "ffdhe6144", 6144, 128, 768)                  \
    each("ffdhe8192", 260, FFDHE, "ffdhe8192", 8192, 192, 1024)                 \
    each("MLKEM768", 513, KEM, "ML-KEM-768", 768, 192, 1184)                    \
    each("MLKEM1024", 514, KEM, "ML-KEM-1024", 1024, 256, 1568)                 \
    each("X25519MLKEM768", 4588, KEM, "X25519MLKEM768", 768, 192, 1216)

#define PC_GROUP_ROW(name, id, family, algorithm, bits, strength, share_size) \
    {name, algorithm, PC_GROUP_##family, id, bits, strength, share_size},
/* clang-format on */

/* A call names a group by its place in this table. */
static const struct pc_group {
    const char *name;
    const char *algorithm;
    enum pc_group_family family;
    unsigned id;
    unsigned bits;
    unsigned strength;
    unsigned share_size;
} pc_groups[] = {PC_EACH_GROUP(PC_GROUP_ROW)};

#define PC_GROUP_COUNT (sizeof pc_groups / sizeof pc_groups[0])
