/*
 * libcrypto tells us of each new SSL_CTX, as it tells anyone who keeps data in one. We then set its
 * security callback, which libssl asks about every version, suite and group.
 *
 * If a program replaces the callback, the vault still refuses a shared secret from outside it.
 * docs/threat-model.md says what such a program can then leave unprotected.
 */
#include "keys/sessions/provider/policy.h"

#include "keys/sessions/provider/connection.h"
#include "keys/sessions/provider/groups.h"
#include "keys/sessions/provider/ktls.h"
#include "keys/sessions/provider/program.h"
#include "keys/sessions/provider/resumption.h"

#include <pthread.h>

#define NO_QUIC "QUIC takes the keys out of libssl, so it is refused"

typedef int security_fn(const SSL *ssl, const SSL_CTX *context, int operation, int bits, int nid,
                        void *other, void *data);

static _Atomic(security_fn *) usual_policy;
static bool is_installed;

static bool is_protected_suite(const SSL_CIPHER *suite)
{
    int exchange = pc_program.SSL_CIPHER_get_kx_nid(suite);
    int cipher = pc_program.SSL_CIPHER_get_cipher_nid(suite);
    bool is_gcm = cipher == NID_aes_128_gcm || cipher == NID_aes_256_gcm;

    /* TLS 1.3's suites have no key exchange of their own. */
    return exchange == NID_kx_any ? is_gcm || cipher == NID_chacha20_poly1305
                                  : is_gcm && exchange == NID_kx_ecdhe;
}

static bool is_protected_group(const unsigned char id[2], int bits)
{
    if (!pc_is_our_strength(bits) && pc_groups_have((unsigned)id[0] << 8 | id[1]))
        PC_EXPLAIN_ONCE("the program's own library context, or a property such as fips=yes, leaves "
                        "out privcall's provider; so its handshakes are refused");
    return pc_is_our_strength(bits);
}

/* Under any QUIC stack, libssl reads from a null BIO. */
static bool is_quic(const SSL *ssl)
{
    const BIO *input = pc_program.SSL_get_rbio(ssl);

    return (pc_program.SSL_is_quic != NULL && pc_program.SSL_is_quic(ssl)) ||
           (input != NULL && pc_program.BIO_method_type(input) == BIO_TYPE_NULL);
}

static bool prepare(SSL *ssl)
{
    if (is_quic(ssl)) {
        PC_EXPLAIN_ONCE(NO_QUIC);
        return false;
    }
    if (pc_program.SSL_CTX_get_keylog_callback(pc_program.SSL_get_SSL_CTX(ssl)) != NULL)
        PC_EXPLAIN_ONCE("the key log gets only wrapped secrets, so nothing that reads it can work");
    pc_ktls_forbid(ssl);
    /* With no key exchange, and in early data, the keys follow from the plain ticket alone. */
    pc_program.SSL_clear_options(ssl, SSL_OP_ALLOW_NO_DHE_KEX);
    if (pc_program.SSL_is_server(ssl))
        (void)pc_program.SSL_set_max_early_data(ssl, 0);
    if (pc_program.SSL_in_before(ssl))
        pc_resumption_guard_connection(ssl);
    return true;
}

/* A ClientHello's groups come before its signature algorithms, unless: see montgomery.h. */
static void watch_client_hello(const SSL *ssl, int operation)
{
    static _Thread_local bool has_groups;

    /* The states' numbers change between versions, and their short names do not. */
    if (ssl == NULL || strcmp(pc_program.SSL_state_string(ssl), "TWCH") != 0)
        has_groups = false;
    else if (operation == SSL_SECOP_CURVE_SUPPORTED)
        has_groups = true;
    else if (operation == SSL_SECOP_SIGALG_SUPPORTED && !has_groups)
        PC_EXPLAIN_ONCE("a client that stops at TLS 1.2 needs X25519 or X448 among its groups");
}

static bool allows(SSL *ssl, int operation, int bits, int nid, const void *other)
{
    watch_client_hello(ssl, operation);
    switch (operation) {
    case SSL_SECOP_VERSION: /* libssl asks this first of all in a handshake */
        return pc_session_vault_require() && nid >= TLS1_2_VERSION && nid != DTLS1_VERSION &&
               (ssl == NULL || prepare(ssl));
    case SSL_SECOP_CIPHER_SUPPORTED:
    case SSL_SECOP_CIPHER_SHARED:
    case SSL_SECOP_CIPHER_CHECK:
        return is_protected_suite(other);
    case SSL_SECOP_CURVE_SUPPORTED:
    case SSL_SECOP_CURVE_SHARED:
    case SSL_SECOP_CURVE_CHECK:
        return is_protected_group(other, bits);
    default:
        return true;
    }
}

static int decide(const SSL *ssl, const SSL_CTX *context, int operation, int bits, int nid,
                  void *other, void *data)
{
    return allows((SSL *)ssl, operation, bits, nid, other) &&
           atomic_load(&usual_policy)(ssl, context, operation, bits, nid, other, data);
}

static void on_new_context(void *context, void *item, CRYPTO_EX_DATA *data, int index, long number,
                           void *pointer)
{
    (void)item, (void)data, (void)index, (void)number, (void)pointer;
    if (!pc_program_find_libssl())
        return;
    (void)pc_session_vault_open();
    if (pc_program_is_quic_method(pc_program.SSL_CTX_get_ssl_method(context)))
        PC_EXPLAIN_ONCE(NO_QUIC);
    usual_policy = pc_program.SSL_CTX_get_security_callback(context);
    pc_program.SSL_CTX_set_security_callback(context, decide);
    pc_resumption_guard_context(context);
}

static void on_new_session(void *session, void *item, CRYPTO_EX_DATA *data, int index, long number,
                           void *pointer)
{
    (void)item, (void)data, (void)index, (void)number, (void)pointer;
    if (pc_program_find_libssl())
        pc_resumption_mark(session);
}

static void install(void)
{
    is_installed = pc_program.CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL_CTX, 0, NULL,
                                                      on_new_context, NULL, NULL) >= 0 &&
                   pc_program.CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL_SESSION, 0, NULL,
                                                      on_new_session, NULL, NULL) >= 0;
}

bool pc_policy_install(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, install);
    return is_installed;
}
