#include "keys/sessions/provider/resumption.h"

#include "keys/sessions/provider/connection.h"
#include "keys/sessions/provider/program.h"

#include <string.h>

typedef SSL_SESSION *look_up_fn(SSL *ssl, const unsigned char *id, int size, int *is_borrowed);

static _Atomic(look_up_fn *) program_look_up;

/* A copy of a session has its version already, and is about to get the original's data. */
void pc_resumption_mark(SSL_SESSION *session)
{
    if (pc_program.SSL_SESSION_get_protocol_version(session) == 0)
        (void)pc_program.SSL_SESSION_set1_ticket_appdata(session, pc_session_vault.id,
                                                         PC_VAULT_ID_SIZE);
}

static bool is_tls13(const SSL_SESSION *session)
{
    return pc_program.SSL_SESSION_get_protocol_version(session) == TLS1_3_VERSION;
}

/* Gives what follows our id in the session's data, or NULL if the session is another's. */
static const unsigned char *after_mark(SSL_SESSION *session, size_t *size)
{
    void *data;

    if (!pc_program.SSL_SESSION_get0_ticket_appdata(session, &data, size) ||
        *size < PC_VAULT_ID_SIZE || memcmp(data, pc_session_vault.id, PC_VAULT_ID_SIZE) != 0)
        return NULL;
    *size -= PC_VAULT_ID_SIZE;
    return (unsigned char *)data + PC_VAULT_ID_SIZE;
}

static bool is_foreign(SSL_SESSION *session)
{
    return session != NULL && !is_tls13(session) && after_mark(session, &(size_t){0}) == NULL;
}

/*
 * A plain server with the same ticket key must pass over our tickets too. It does if their id
 * context is not its own, so the true one travels after our mark and its own size.
 */
static int write_ticket(SSL *ssl, void *unused)
{
    SSL_SESSION *session = pc_program.SSL_get_session(ssl);
    unsigned char data[PC_VAULT_ID_SIZE + 1 + SSL_MAX_SID_CTX_LENGTH];
    size_t extra = 0;
    unsigned size;
    const unsigned char *context = pc_program.SSL_SESSION_get0_id_context(session, &size);

    (void)unused;
    (void)after_mark(session, &extra);
    /* A session that was resumed, and not from a ticket, is the cache's, and other threads use it.
     */
    if (is_tls13(session) || (pc_program.SSL_session_reused(ssl) && extra == 0))
        return 1;
    memcpy(data, pc_session_vault.id, PC_VAULT_ID_SIZE);
    data[PC_VAULT_ID_SIZE] = (unsigned char)size;
    memcpy(data + PC_VAULT_ID_SIZE + 1, context, size);
    return pc_program.SSL_SESSION_set1_ticket_appdata(session, data, PC_VAULT_ID_SIZE + 1 + size) &&
           pc_program.SSL_SESSION_set1_id_context(session, data, PC_VAULT_ID_SIZE);
}

static SSL_TICKET_RETURN read_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *key_name,
                                     size_t key_name_size, SSL_TICKET_STATUS status, void *unused)
{
    (void)ssl, (void)key_name, (void)key_name_size, (void)unused;
    if (status != SSL_TICKET_SUCCESS && status != SSL_TICKET_SUCCESS_RENEW)
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    if (!is_tls13(session)) {
        size_t size;
        const unsigned char *context = after_mark(session, &size);

        if (context == NULL || (size != 0 && !pc_program.SSL_SESSION_set1_id_context(
                                                 session, context + 1, (unsigned)size - 1)))
            return SSL_TICKET_RETURN_IGNORE_RENEW;
    }
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

void pc_resumption_guard_context(SSL_CTX *context)
{
    (void)pc_program.SSL_CTX_set_session_ticket_cb(context, write_ticket, read_ticket, NULL);
}

/* A server's own cache may be on a disk, or shared with other machines. */
static SSL_SESSION *look_up(SSL *ssl, const unsigned char *id, int size, int *is_borrowed)
{
    SSL_SESSION *session = atomic_load(&program_look_up)(ssl, id, size, is_borrowed);

    if (!is_foreign(session))
        return session;
    if (!*is_borrowed)
        pc_program.SSL_SESSION_free(session);
    return NULL;
}

void pc_resumption_guard_connection(SSL *ssl)
{
    SSL_CTX *context = pc_program.SSL_get_SSL_CTX(ssl);
    look_up_fn *theirs = pc_program.SSL_CTX_sess_get_get_cb(context);
    look_up_fn *known = NULL;

    if (!pc_program.SSL_is_server(ssl)) {
        if (is_foreign(pc_program.SSL_get_session(ssl)))
            (void)pc_program.SSL_set_session(ssl, NULL);
    } else if (theirs != NULL && theirs != look_up &&
               (atomic_compare_exchange_strong(&program_look_up, &known, theirs) ||
                known == theirs)) {
        pc_program.SSL_CTX_sess_set_get_cb(context, look_up);
    }
}
