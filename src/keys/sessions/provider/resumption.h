/*
 * A TLS 1.2 session holds the master secret, wrapped. Resuming one from another run, or from a
 * plain program, would fail the handshake. So each session that is made here carries the vault's
 * id, and one without it leads to a full handshake. TLS 1.3's sessions hold nothing wrapped.
 */
#pragma once

#include <openssl/ssl.h>

void pc_resumption_mark(SSL_SESSION *session);
void pc_resumption_guard_context(SSL_CTX *context);
/* This is for the start of a handshake. */
void pc_resumption_guard_connection(SSL *ssl);
