/*
 * The least that a client must do to take a server through a full handshake of TLS 1.3 (RFC 8446)
 * or TLS 1.2 (RFC 5246). libssl's client costs more than a P-256 server does, so it would set the
 * pace itself.
 *
 * This is a load generator and NOT SECURE: it keeps one X25519 key, and checks no certificate or
 * signature.
 */
#pragma once

#include "records.h"

/* Each shakes hands on `fd` with AES-128-GCM. What it has queued goes out with the next request. */
void pc_shake_hands_13(struct pc_client *client, int fd);
void pc_shake_hands_12(struct pc_client *client, int fd);
