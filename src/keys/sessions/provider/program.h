/* The program's own libcrypto and libssl, which may be newer than those that we were built for. */
#pragma once

#include <openssl/err.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>
#include <stdbool.h>

/* clang-format off */
#define PC_EACH_CRYPTO_FUNCTION(each)       \
    each(CRYPTO_get_ex_new_index)           \
    each(ERR_new)                           \
    each(ERR_set_error)                     \
    each(OSSL_PROVIDER_do_all)              \
    each(OSSL_PROVIDER_get0_name)           \
    each(OSSL_PROVIDER_get0_provider_ctx)   \
    each(OSSL_PROVIDER_query_operation)

#define PC_EACH_SSL_FUNCTION(each)          \
    each(BIO_get_callback_ex)               \
    each(BIO_method_type)                   \
    each(BIO_set_callback_ex)               \
    each(SSL_CIPHER_get_cipher_nid)         \
    each(SSL_CIPHER_get_kx_nid)             \
    each(SSL_CTX_get_keylog_callback)       \
    each(SSL_CTX_get_security_callback)     \
    each(SSL_CTX_get_ssl_method)            \
    each(SSL_CTX_sess_get_get_cb)           \
    each(SSL_CTX_sess_set_get_cb)           \
    each(SSL_CTX_set_security_callback)     \
    each(SSL_CTX_set_session_ticket_cb)     \
    each(SSL_SESSION_free)                  \
    each(SSL_SESSION_get0_id_context)       \
    each(SSL_SESSION_get0_ticket_appdata)   \
    each(SSL_SESSION_get_protocol_version)  \
    each(SSL_SESSION_set1_id_context)       \
    each(SSL_SESSION_set1_ticket_appdata)   \
    each(SSL_clear_options)                 \
    each(SSL_get_SSL_CTX)                   \
    each(SSL_get_rbio)                      \
    each(SSL_get_session)                   \
    each(SSL_get_wbio)                      \
    each(SSL_in_before)                     \
    each(SSL_is_server)                     \
    each(SSL_session_reused)                \
    each(SSL_set_max_early_data)            \
    each(SSL_set_session)                   \
    each(SSL_state_string)
/* clang-format on */

#define PC_PROGRAM_FIELD(name) typeof (&(name))(name);

extern struct pc_program {
    PC_EACH_CRYPTO_FUNCTION(PC_PROGRAM_FIELD)
    /* These are NULL until pc_program_find_libssl() has given true. */
    PC_EACH_SSL_FUNCTION(PC_PROGRAM_FIELD)
    /* Not every version has these. */
    int (*SSL_is_quic)(const SSL *);
    void *(*BIO_get_callback)(const BIO *);
} pc_program;

/*
 * `core` is any address in the libcrypto of that version. Only one can be the program's, so this
 * gives false for a second, for a package's own renamed copy, and if its functions are hidden.
 */
bool pc_program_find_libcrypto(const void *core, const char *version);
/* libssl must be loaded by now. */
bool pc_program_find_libssl(void);
bool pc_program_is_quic_method(const SSL_METHOD *method);

bool pc_is_in_libssl(const void *address);
/* Whether libssl, and not the program, wrote this parameter. Its name is a string in its writer. */
static inline bool pc_is_from_libssl(const OSSL_PARAM *param)
{
    return param != NULL && pc_is_in_libssl(param->key);
}
