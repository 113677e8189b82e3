/*
 * privcall's ready-made vault: private keys, HMAC, Fernet and AES-GCM, with no vault to write.
 * Link with `pkg-config --libs privcall-keys`.
 *
 * A function that returns int gives 0 or a negative errno; privcall_error() has the cause in
 * words. Keys and secrets work from any thread, and after a fork.
 *
 * The length of an output is its room going in, and its size coming out. After -ENOSPC it is a
 * room that will do, and after any other failure it is 0.
 */
#ifndef PRIVCALL_KEYS_H
#define PRIVCALL_KEYS_H

#include <privcall/privcall.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These are OpenSSL's NIDs. */
enum privcall_hash {
    PRIVCALL_SHA1 = 64,
    PRIVCALL_SHA224 = 675,
    PRIVCALL_SHA256 = 672,
    PRIVCALL_SHA384 = 673,
    PRIVCALL_SHA512 = 674,
    PRIVCALL_SHA512_224 = 1094,
    PRIVCALL_SHA512_256 = 1095,
    PRIVCALL_SHA3_224 = 1096,
    PRIVCALL_SHA3_256 = 1097,
    PRIVCALL_SHA3_384 = 1098,
    PRIVCALL_SHA3_512 = 1099,
};

/* Private keys */

struct privcall_key;

enum privcall_padding {
    PRIVCALL_PKCS1 = 1,
    PRIVCALL_OAEP = 4,
    PRIVCALL_PSS = 6,
};

#define PRIVCALL_SALT_AS_DIGEST (-1)
#define PRIVCALL_SALT_MAX       (-3)

/* How to sign or decrypt. A field that does not apply is 0. */
struct privcall_scheme {
    size_t size;              /* sizeof(struct privcall_scheme) */
    int32_t hash;             /* enum privcall_hash: that of the digest, or OAEP's */
    int32_t padding;          /* enum privcall_padding, for RSA */
    int32_t mask_hash;        /* for PSS and OAEP, if it is not `hash` */
    int32_t salt_len;         /* for PSS */
    int32_t is_deterministic; /* for ECDSA as in RFC 6979 */
    const void *label;        /* OAEP's label, or the context string of Ed448 or ML-DSA */
    size_t label_len;
};

/* `path` names a key file or a link. `passphrase` is NULL if there is none. */
PRIVCALL_MUST_CHECK int privcall_key_from_file(struct privcall_key **key, const char *path,
                                               const void *passphrase, size_t passphrase_len);
/* On success, this wipes and unsets the variable. No other thread may use the environment now. */
PRIVCALL_MUST_CHECK int privcall_key_from_env(struct privcall_key **key, const char *name,
                                              const void *passphrase, size_t passphrase_len);
/* No call on the key may be in flight. NULL is ignored. */
void privcall_key_free(struct privcall_key *key);

/* The public key, as a SubjectPublicKeyInfo in DER. It lasts as long as the key. */
const unsigned char *privcall_key_public(const struct privcall_key *key, size_t *len);

/*
 * RSA and ECDSA sign a digest, and other keys the whole message. ECDSA's signature is in DER.
 * `scheme` may be NULL, except for RSA.
 */
PRIVCALL_MUST_CHECK int privcall_key_sign(struct privcall_key *key,
                                          const struct privcall_scheme *scheme, const void *input,
                                          size_t input_len, void *signature, size_t *signature_len);
/* With PRIVCALL_PKCS1, bad padding gives made-up bytes, since an error would help an attacker. */
PRIVCALL_MUST_CHECK int privcall_key_decrypt(struct privcall_key *key,
                                             const struct privcall_scheme *scheme,
                                             const void *input, size_t input_len, void *message,
                                             size_t *message_len);
/* ECDH, X25519 or X448. `peer` is an encoded point, or a raw public key. */
PRIVCALL_MUST_CHECK int privcall_key_exchange(struct privcall_key *key, const void *peer,
                                              size_t peer_len, void *shared, size_t *shared_len);

/*
 * Secrets. A secret's file has one key a line, the newest first. The newest makes MACs and
 * encrypts, and all of them verify and decrypt. Each call uses the file as it is then.
 */

struct privcall_secret;

enum privcall_secret_kind {
    PRIVCALL_HMAC = 1,
    PRIVCALL_FERNET,
    PRIVCALL_AES_GCM,
};

#define PRIVCALL_MESSAGE_MAX      (4U << 20) /* also of associated data */
#define PRIVCALL_MAC_MAX          64
#define PRIVCALL_FERNET_SIZE(len) (((size_t)(len) / 16 * 16 + 75) / 3 * 4) /* of the token */
#define PRIVCALL_AES_GCM_OVERHEAD 28

/* `path` names a secret's file or a link. */
PRIVCALL_MUST_CHECK int privcall_secret_from_file(struct privcall_secret **secret,
                                                  enum privcall_secret_kind kind, const char *path);
/* As privcall_key_from_env(). */
PRIVCALL_MUST_CHECK int privcall_secret_from_env(struct privcall_secret **secret,
                                                 enum privcall_secret_kind kind, const char *name);
/* No call on the secret may be in flight. NULL is ignored. */
void privcall_secret_free(struct privcall_secret *secret);

/* `hash` is PRIVCALL_SHA256, PRIVCALL_SHA384 or PRIVCALL_SHA512. */
PRIVCALL_MUST_CHECK int privcall_hmac(struct privcall_secret *secret, enum privcall_hash hash,
                                      const void *data, size_t data_len, void *mac,
                                      size_t *mac_len);
/* Gives -EBADMSG unless `mac` is the whole MAC under one of the keys. */
PRIVCALL_MUST_CHECK int privcall_hmac_verify(struct privcall_secret *secret,
                                             enum privcall_hash hash, const void *data,
                                             size_t data_len, const void *mac, size_t mac_len);

/* The token is ASCII, with no NUL after it. */
PRIVCALL_MUST_CHECK int privcall_fernet_encrypt(struct privcall_secret *secret, const void *message,
                                                size_t message_len, void *token, size_t *token_len);
/*
 * Gives -EBADMSG for a token that no key made. Unless `ttl_seconds` is 0, it gives -EKEYEXPIRED for
 * an older one, or one from over a minute ahead. A message is never longer than its token.
 */
PRIVCALL_MUST_CHECK int privcall_fernet_decrypt(struct privcall_secret *secret, const void *token,
                                                size_t token_len, uint64_t ttl_seconds,
                                                void *message, size_t *message_len);

/* Writes a random nonce of 12 bytes, the ciphertext, and a tag of 16 bytes. */
PRIVCALL_MUST_CHECK int privcall_aes_gcm_encrypt(struct privcall_secret *secret,
                                                 const void *message, size_t message_len,
                                                 const void *associated, size_t associated_len,
                                                 void *sealed, size_t *sealed_len);
/* Gives -EBADMSG for what no key made with that associated data. */
PRIVCALL_MUST_CHECK int privcall_aes_gcm_decrypt(struct privcall_secret *secret, const void *sealed,
                                                 size_t sealed_len, const void *associated,
                                                 size_t associated_len, void *message,
                                                 size_t *message_len);

#ifdef __cplusplus
}
#endif

#endif
