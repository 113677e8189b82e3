/*
 * What the key vault and its callers exchange. The layouts are the same on x86-64 and i386. Nothing
 * here needs OpenSSL's headers, so that a user of client/ needs none.
 */
#pragma once

#include <privcall/keys.h>

#include <stdbool.h>
#include <stdint.h>

#define PC_LINK_LABEL "PRIVCALL KEY LINK" /* of a link's PEM block */

#define PC_KEY_FILE_MAX   (1 << 20)
#define PC_RSA_MIN_BITS   2048
#define PC_RSA_MAX_BITS   16384 /* as in libcrypto */
#define PC_RSA_MAX_BYTES  (PC_RSA_MAX_BITS / 8)
#define PC_RESULT_MAX     49856 /* of any operation: a signature by SLH-DSA-SHA2-256f */
#define PC_PUBLIC_MAX     2592  /* of any public value: that of ML-DSA-87 */
#define PC_SEALED_MAX     10240 /* the largest RSA key, with five primes */
#define PC_PREMASTER_SIZE 48

#define PC_WRAPPING_KEY_SIZE  32
#define PC_ML_KEM_SECRET_SIZE 32

#define PC_SECRET_KEYS_MAX   200
#define PC_SECRET_KEY_MAX    1024
#define PC_SECRET_RESULT_MAX PRIVCALL_FERNET_SIZE(PRIVCALL_MESSAGE_MAX)

/* A key file may ask for this much work to derive a key from its passphrase: some seconds. */
#define PC_ITERATIONS_MAX    10000000
#define PC_BCRYPT_ROUNDS_MAX 1024

/* A SHA-512 DigestInfo. Much more would bring RSA signing close to raw RSA. */
#define PC_DIGEST_MAX 83

enum pc_key_type {
    PC_KEY_RSA,
    PC_KEY_EC,
    PC_KEY_ED25519,
    PC_KEY_ED448,
    PC_KEY_RSA_PSS,
    PC_KEY_X25519,
    PC_KEY_X448,
    PC_KEY_ML_DSA_44,
    PC_KEY_ML_DSA_65,
    PC_KEY_ML_DSA_87,
    PC_KEY_ML_KEM_512,
    PC_KEY_ML_KEM_768,
    PC_KEY_ML_KEM_1024,
    PC_KEY_SLH_DSA_SHA2_128S,
    PC_KEY_SLH_DSA_SHA2_128F,
    PC_KEY_SLH_DSA_SHA2_192S,
    PC_KEY_SLH_DSA_SHA2_192F,
    PC_KEY_SLH_DSA_SHA2_256S,
    PC_KEY_SLH_DSA_SHA2_256F,
    PC_KEY_SLH_DSA_SHAKE_128S,
    PC_KEY_SLH_DSA_SHAKE_128F,
    PC_KEY_SLH_DSA_SHAKE_192S,
    PC_KEY_SLH_DSA_SHAKE_192F,
    PC_KEY_SLH_DSA_SHAKE_256S,
    PC_KEY_SLH_DSA_SHAKE_256F,
    PC_KEY_SM2,
    PC_KEY_TYPE_COUNT,
};

static inline bool pc_key_is_rsa(enum pc_key_type type)
{
    return type == PC_KEY_RSA || type == PC_KEY_RSA_PSS;
}

/* Such a key names its curve, and its public value is a point. */
static inline bool pc_key_has_curve(enum pc_key_type type)
{
    return type == PC_KEY_EC || type == PC_KEY_SM2;
}

static inline bool pc_key_is_eddsa(enum pc_key_type type)
{
    return type == PC_KEY_ED25519 || type == PC_KEY_ED448;
}

static inline bool pc_key_only_derives(enum pc_key_type type)
{
    return type == PC_KEY_X25519 || type == PC_KEY_X448;
}

static inline bool pc_key_is_ml_dsa(enum pc_key_type type)
{
    return type >= PC_KEY_ML_DSA_44 && type <= PC_KEY_ML_DSA_87;
}

/* Such a key only decapsulates, which is its PC_DECRYPT. */
static inline bool pc_key_is_ml_kem(enum pc_key_type type)
{
    return type >= PC_KEY_ML_KEM_512 && type <= PC_KEY_ML_KEM_1024;
}

static inline bool pc_key_is_slh_dsa(enum pc_key_type type)
{
    return type >= PC_KEY_SLH_DSA_SHA2_128S && type <= PC_KEY_SLH_DSA_SHAKE_256F;
}

static inline bool pc_key_is_post_quantum(enum pc_key_type type)
{
    return pc_key_is_ml_dsa(type) || pc_key_is_ml_kem(type) || pc_key_is_slh_dsa(type);
}

/* Such a key takes the whole message and a context string, where others take a digest. */
static inline bool pc_key_signs_messages(enum pc_key_type type)
{
    return pc_key_is_eddsa(type) || pc_key_is_ml_dsa(type) || pc_key_is_slh_dsa(type);
}

/* A routine's value, and the reason code of the provider's errors. */
enum pc_reason {
    PC_KEY_OK,
    /* From the vault */
    PC_KEY_FILE_TOO_BIG,
    PC_KEY_FILE_EMPTY,
    PC_KEY_NOT_FOUND,
    PC_KEY_IS_PUBLIC,
    PC_KEY_IS_CERTIFICATE,
    PC_KEY_IS_LINK,
    PC_KEY_CUT_OFF,
    PC_KEY_DAMAGED,
    PC_KEY_FORMAT_UNSUPPORTED,
    PC_KEY_CIPHER_UNSUPPORTED,
    PC_KEY_OLD_PKCS12,
    PC_KEY_TOO_MUCH_WORK,
    PC_KEY_SEVERAL_KEYS,
    PC_KEY_TYPE_UNSUPPORTED,
    PC_KEY_SIZE_UNSUPPORTED,
    PC_KEY_NEEDS_PASSPHRASE,
    PC_KEY_WRONG_PASSPHRASE,
    PC_KEY_LOST,
    PC_KEY_BAD_SCHEME,
    PC_KEY_RAW_RSA,
    PC_KEY_OLD_LIBCRYPTO,
    PC_KEY_BAD_INPUT,
    PC_KEY_NO_MEMORY,
    /* From the program's side */
    PC_KEY_FILE_MISSING,
    PC_KEY_FILE_DENIED,
    PC_KEY_FILE_UNREADABLE,
    PC_KEY_FILE_NOT_REGULAR,
    PC_KEY_LINK_DAMAGED,
    PC_KEY_LINK_TOO_NEW,
    PC_KEY_VAULT_FAILED,
    PC_KEY_NOT_EXPORTABLE,
    PC_KEY_MISMATCHED,
    PC_KEY_SET_UID,
    PC_KEY_EXCLUDED,
    PC_KEY_PROGRAM_UNSUPPORTED,
    PC_KEY_NOT_ASKED_FOR,
    /* Of service links. The key service sends reasons by number, so a new one goes last. */
    PC_KEY_SERVICE_DOWN,
    PC_KEY_SERVICE_IMPOSTOR,
    PC_KEY_SERVICE_FAILED,
    PC_KEY_SERVICE_BUSY,
    PC_KEY_SERVICE_VERSION,
    PC_KEY_LINK_UNKNOWN,
    PC_KEY_LINK_NOT_YOURS,
    PC_KEY_PATH_UNSAFE,
    PC_KEY_FILE_LINK_REFUSED,
    PC_KEY_SERVICE_REFUSED,
    /* Of secrets, and of the C library */
    PC_KEY_SECRET_IS_PEM,
    PC_KEY_SECRET_NOT_TEXT,
    PC_KEY_SECRET_NOT_FERNET,
    PC_KEY_SECRET_NOT_AES,
    PC_KEY_SECRET_NOT_BASE64,
    PC_KEY_SECRET_UNCLEAR,
    PC_KEY_SECRET_TOO_BIG,
    PC_KEY_MESSAGE_TOO_BIG,
    PC_KEY_NOT_AUTHENTIC,
    PC_KEY_EXPIRED,
    PC_KEY_NO_ROOM,
    PC_KEY_VARIABLE_UNSET,
    PC_KEY_INTERRUPTED,
    PC_KEY_REASON_COUNT,
};

enum pc_key_action {
    PC_SIGN,
    PC_DECRYPT,
    PC_DERIVE,
    /* Only a secret does these. Its PC_SIGN is the MAC under its newest key. */
    PC_ENCRYPT,
    PC_SIGN_WITH_ALL, /* the MAC under each key, the newest first */
    PC_ACTION_COUNT,
};

/*
 * In seconds since 1970. Fernet's label is a big-endian timestamp to encrypt. To decrypt, it is
 * this, or empty if any timestamp will do.
 */
struct pc_time_window {
    uint64_t earliest;
    uint64_t latest;
};

/* Departures from the usual way to sign. */
enum pc_variant {
    PC_VARIANT_NONE,
    PC_VARIANT_DETERMINISTIC, /* ECDSA as in RFC 6979, or ML-DSA or SLH-DSA with no randomness */
    PC_VARIANT_CONTEXT,       /* Ed25519ctx */
    PC_VARIANT_PREHASH,       /* Ed25519ph or Ed448ph */
    PC_VARIANT_PREHASHED,     /* the same, of a message that the caller has hashed */
    /* A MAC under a key that is derived from the secret and a salt, which is the label. */
    PC_VARIANT_SALT_PREFIX, /* the hash of the salt and then the secret, as in Django */
    PC_VARIANT_SALT_MAC,    /* the secret's HMAC of the salt, as in Flask */
};

/* RSA's paddings, with the numbers that OpenSSL gives them. */
enum pc_padding {
    PC_PADDING_PKCS1 = 1,
    PC_PADDING_NONE = 3, /* always refused */
    PC_PADDING_OAEP,
    PC_PADDING_X931,
    PC_PADDING_PSS,
    PC_PADDING_PKCS1_TLS, /* for the premaster secret of TLS 1.2 */
};

/* The usual digests, by their NIDs. Any other NID that the vault's libcrypto knows works too. */
enum pc_digest {
    PC_DIGEST_SHA256 = 672,
    PC_DIGEST_SHA384,
    PC_DIGEST_SHA512,
};

enum {
    PC_SALT_AS_LONG_AS_DIGEST = -1
};

/* How to sign or decrypt. A field that does not apply is 0. */
struct pc_scheme {
    int32_t padding;     /* enum pc_padding */
    int32_t digest;      /* enum pc_digest */
    int32_t mask_digest; /* for PSS and OAEP, if it is not `digest` */
    int32_t salt_length;
    uint32_t tls_version;
    uint32_t other_tls_version; /* accepted too, unless it is 0 */
    uint16_t variant;           /* enum pc_variant */
    uint16_t is_slow;           /* set for SLH-DSA, whose signature can take seconds */
};

/* A slow signature gets this many times the usual time-out. */
#define PC_SLOW_FACTOR 12

enum pc_key_word {
    PC_WORD_CURVE, /* such as "prime256v1" */
    PC_WORD_CURVE_ENCODING,
    PC_WORD_POINT_FORMAT,
    PC_WORD_PSS_DIGEST,
    PC_WORD_PSS_MASK_DIGEST,
    PC_WORD_COUNT,
};

enum pc_key_number {
    PC_NUMBER_INCLUDES_POINT,
    PC_NUMBER_HAS_EXPLICIT_CURVE,
    PC_NUMBER_PSS_SALT_LENGTH,
    PC_NUMBER_COUNT,
};

/* An EC key's curve and how its file encodes it, or what an RSA-PSS key is restricted to. */
struct pc_key_settings {
    uint32_t has_seed;                /* explicit EC parameters may leave theirs out */
    int32_t numbers[PC_NUMBER_COUNT]; /* negative if the key has no such setting */
    char words[PC_WORD_COUNT][32];    /* empty if the key has no such setting */
};

/* All that the program learns of a key file. No text in it comes from the file. */
struct pc_key_report {
    uint32_t type;
    uint32_t has_certificate;
    uint32_t public_size;
    uint32_t exponent_size;
    struct pc_key_settings settings;
    char name[64];                       /* what was refused */
    uint8_t public_value[PC_PUBLIC_MAX]; /* a big-endian modulus, an encoded point or a raw key */
    uint8_t exponent[PC_RSA_MAX_BYTES];
};
