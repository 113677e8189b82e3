/*
 * The least that a TLS 1.3 client must do to take a server through a full handshake (RFC 8446).
 * libssl's client costs more than a P-256 server does, so it would set the pace itself.
 *
 * This is a load generator and NOT SECURE: it keeps one X25519 key, and checks no certificate or
 * signature.
 */
#pragma once

struct pc_client;

/* For one thread. */
struct pc_client *pc_client_new(void);
void pc_client_free(struct pc_client *client);

/* Shakes hands and makes one request. Ends the program unless the answer is HTTP's 204. */
void pc_client_request(struct pc_client *client, int fd);
