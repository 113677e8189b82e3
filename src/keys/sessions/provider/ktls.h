/* Keeps a connection from the kernel's TLS, which would take a wrapped key for the real one. */
#pragma once

#include <openssl/ssl.h>

/* This is for the start of a handshake. */
void pc_ktls_forbid(SSL *ssl);
