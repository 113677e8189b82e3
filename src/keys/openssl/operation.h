/*
 * What all operations share. Each keeps a context of the plain provider on the public half, and
 * passes every call and parameter on to it. So defaults, checks and errors are those of the
 * OpenSSL in use. Only the step that needs the private half goes to the vault instead, with the
 * settings that are read back from that context.
 */
#pragma once

#include "keys/openssl/algorithms.h"
#include "keys/openssl/plain.h"

#define PC_NAME_MAX    64
#define PC_SM3_SIZE    32
#define PC_NOT_OFFERED (-2) /* what OpenSSL gives for an operation that a type of key lacks */

/* A kind of operation, such as a signature, with OpenSSL's numbers for its functions. */
struct pc_operation_kind {
    int operation;
    int new_context, duplicate, free, get, gettable, set, settable;
    /* A private step refuses any other parameter, since it might ignore it. NULL ends the list. */
    const char *const *understood;
};

#define PC_OPERATION_KIND(name)                                                                    \
    OSSL_OP_##name, OSSL_FUNC_##name##_NEWCTX, OSSL_FUNC_##name##_DUPCTX,                          \
        OSSL_FUNC_##name##_FREECTX, OSSL_FUNC_##name##_GET_CTX_PARAMS,                             \
        OSSL_FUNC_##name##_GETTABLE_CTX_PARAMS, OSSL_FUNC_##name##_SET_CTX_PARAMS,                 \
        OSSL_FUNC_##name##_SETTABLE_CTX_PARAMS

/* The entries that every kind's table has. */
#define PC_COMMON_FUNCTIONS(name, new_context, set_params)                                         \
    PC_FUNCTION(name##_NEWCTX, new_context), PC_FUNCTION(name##_DUPCTX, pc_operation_duplicate),   \
        PC_FUNCTION(name##_FREECTX, pc_operation_free),                                            \
        PC_FUNCTION(name##_GET_CTX_PARAMS, pc_operation_get_params),                               \
        PC_FUNCTION(name##_GETTABLE_CTX_PARAMS, pc_operation_gettable_params),                     \
        PC_FUNCTION(name##_SET_CTX_PARAMS, set_params),                                            \
        PC_FUNCTION(name##_SETTABLE_CTX_PARAMS, pc_operation_settable_params)

struct pc_operation {
    atomic_uint copies;          /* that have this one as their origin, and keep it alive */
    struct pc_operation *origin; /* see started.h; may be NULL */
    struct pc_provider *provider;
    const struct pc_operation_kind *kind;
    struct pc_key_pair *key;
    bool is_private; /* whether it was started for a step that needs the private half */
    const OSSL_DISPATCH *functions; /* the plain provider's, for this kind of operation */
    void *plain_provider;
    void *plain;              /* the plain provider's context for the operation */
    struct pc_key_pair *peer; /* may be NULL */
    EVP_MD_CTX *hash;         /* NULL unless a message to sign is hashed here */
    /* Settings that cannot be read back. */
    union {
        struct pc_message_settings {
            enum pc_variant variant;
            bool takes_hash;
            size_t context_size;
            unsigned char context[UINT8_MAX];
        } message;
        unsigned char sm2_prefix[PC_SM3_SIZE]; /* see sm2_signature.c */
    };
};

/* The plain provider's function, or NULL. */
#define PC_PLAIN(operation, id, name) PC_FIND((operation)->functions, id, name)

/* The algorithm that serves a type of key in an OSSL_OP_*, or NULL. */
const char *pc_operation_name(enum pc_key_type type, int operation);

void *pc_operation_new(struct pc_provider *provider, const struct pc_operation_kind *kind);
void *pc_operation_duplicate(void *context);
void pc_operation_free(void *context);

/* A copy that keeps `origin` alive, and borrows its plain context and hash if the original does. */
struct pc_operation *pc_operation_copy(const struct pc_operation *original,
                                       struct pc_operation *origin);
/* Call this before anything changes the plain context. */
bool pc_operation_own_plain(struct pc_operation *operation);
/* The hash, which may then be changed. NULL if there is none, or no memory. */
EVP_MD_CTX *pc_operation_own_hash(struct pc_operation *operation);

/*
 * These make the plain context, and start it with its function `id`, whose result they give. With
 * no keydata, they start again with the key that they had.
 */
int pc_operation_start(struct pc_operation *operation, int id, bool is_private,
                       struct pc_keydata *keydata, const OSSL_PARAM params[]);
int pc_operation_start_with_digest(struct pc_operation *operation, int id, bool is_private,
                                   const char *digest_name, struct pc_keydata *keydata,
                                   const OSSL_PARAM params[]);
void pc_operation_set_peer(struct pc_operation *operation, struct pc_key_pair *peer);

int pc_operation_get_params(void *context, OSSL_PARAM params[]);
int pc_operation_set_params(void *context, const OSSL_PARAM params[]);
const OSSL_PARAM *pc_operation_gettable_params(void *context, void *provider);
const OSSL_PARAM *pc_operation_settable_params(void *context, void *provider);
bool pc_operation_lists(struct pc_operation *operation, const char *param_name);

/* These raise an error when they fail. An empty name gives NID_undef. */
bool pc_operation_find_digest(const struct pc_operation *operation, const char *name, int32_t *nid);
bool pc_operation_has_room(const struct pc_operation *operation, size_t room, size_t size);
/* The error names the job's scheme if the vault refuses it. */
bool pc_operation_use_key(const struct pc_operation *operation, enum pc_key_action action,
                          const struct pc_key_job *job);
/* Raises an error, and gives 0. */
int pc_operation_refuse(const struct pc_operation *operation, const char *what);
