/* OpenSSL's words for the protocol's numbers. Compiled into both the vault and the program. */
#ifndef PC_KEYS_SCHEME_H
#define PC_KEYS_SCHEME_H

#include "keys/protocol.h"

#include <openssl/params.h>
#include <stdbool.h>

#define PC_SCHEME_PARAMS 6

/* Parameters that came after OpenSSL 3.0. */
#define PC_PARAM_NONCE_TYPE         "nonce-type"
#define PC_PARAM_INSTANCE           "instance"
#define PC_PARAM_CONTEXT_STRING     "context-string"
#define PC_PARAM_IMPLICIT_REJECTION "implicit-rejection"
#define PC_PARAM_IKME               "ikme"

extern const char *const pc_key_type_names[PC_KEY_TYPE_COUNT];

static inline bool pc_key_signs_whole_messages(enum pc_key_type type)
{
    return type == PC_KEY_ED25519 || type == PC_KEY_ED448;
}

static inline bool pc_key_is_rsa(enum pc_key_type type)
{
    return type == PC_KEY_RSA || type == PC_KEY_RSA_PSS;
}

static inline bool pc_key_only_derives(enum pc_key_type type)
{
    return type == PC_KEY_X25519 || type == PC_KEY_X448;
}

/* For RSA. `params` point into `scheme` and `label`. The label is OAEP's, and may be empty. */
void pc_scheme_to_params(const struct pc_scheme *scheme, const void *label, size_t label_size,
                         OSSL_PARAM params[PC_SCHEME_PARAMS]);

#endif
