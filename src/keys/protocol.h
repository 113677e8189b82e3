/* What the key vault and its callers exchange. The layouts are the same on x86-64 and i386. */
#ifndef PC_KEYS_PROTOCOL_H
#define PC_KEYS_PROTOCOL_H

#include <stdint.h>

#define PC_KEY_FILE_MAX   (1 << 20)
#define PC_RSA_MIN_BITS   2048
#define PC_RSA_MAX_BITS   8192
#define PC_RSA_MAX_BYTES  (PC_RSA_MAX_BITS / 8)
#define PC_SEALED_MAX     8192
#define PC_PREMASTER_SIZE 48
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
    PC_KEY_TYPE_COUNT,
};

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
    PC_KEY_REASON_COUNT,
};

/* Departures from the usual way to sign. */
enum pc_variant {
    PC_VARIANT_NONE,
    PC_VARIANT_DETERMINISTIC, /* ECDSA as in RFC 6979 */
    PC_VARIANT_CONTEXT,       /* Ed25519ctx */
    PC_VARIANT_PREHASH,       /* Ed25519ph or Ed448ph */
    PC_VARIANT_PREHASHED,     /* the same, of a message that the caller has hashed */
};

/* How to sign or decrypt, in OpenSSL's numbers. */
struct pc_scheme {
    int32_t padding; /* RSA_*_PADDING, or 0 for other keys */
    int32_t digest;  /* a NID, or 0 */
    int32_t mask_digest;
    int32_t salt_length;
    uint32_t tls_version;
    uint32_t other_tls_version; /* accepted too, unless it is 0 */
    uint32_t variant;
};

#endif
