/* One TLS handshake with a server, to learn which key it presents and whether that key signs. */
#pragma once

#include "status/keys.h"
#include "status/listeners.h"

/* What comes before the handshake. */
enum pc_preamble {
    PC_PREAMBLE_UNKNOWN,
    PC_PREAMBLE_NONE,
    PC_PREAMBLE_PROXY,
    PC_PREAMBLE_SMTP,
    PC_PREAMBLE_IMAP,
    PC_PREAMBLE_POP3,
    PC_PREAMBLE_POSTGRES,
};

enum pc_port_answer {
    PC_ANSWER_NOT_TRIED,
    PC_ANSWER_SILENT,
    PC_ANSWER_NO_TLS,
    PC_ANSWER_REFUSED, /* in TLS, before any certificate */
    PC_ANSWER_BROKEN,  /* it offered TLS or presented a certificate, and then failed */
    PC_ANSWER_SIGNED,
};

struct pc_handshake {
    struct pc_handshake *next;
    const struct pc_listener *listener;
    const struct pc_seen_key *wanted; /* asked for by its certificate's name, unless NULL */
    enum pc_preamble preamble;
    enum pc_port_answer answer;
    const char *why_not_tried;
    struct pc_seen_key *key; /* that it presented, or NULL */
    SSL *tls;
    int fd;
};

/* Leaves a connection that works open, and with it any process that was started for it. */
void pc_shake_hands(struct pc_handshake *handshake, uint64_t deadline_ns);
void pc_hang_up(struct pc_handshake *handshake);
