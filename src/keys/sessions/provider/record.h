/* Turns libssl's calls on a cipher with a wrapped key into one call of the vault for a record. */
#pragma once

#include "keys/sessions/protocol.h"

#include <openssl/core.h>
#include <stdbool.h>

struct pc_record_state {
    struct pc_tls_record record;
    bool has_nonce; /* in TLS 1.2 it comes with the associated data; each is used only once */
    bool is_done;   /* the text has been through the vault, and its tag was right */
};

/* These are a cipher's functions of the same names. */
int pc_record_init(struct pc_record_state *state, const unsigned char *nonce, size_t size);
int pc_record_update(struct pc_record_state *state, unsigned char *out, size_t *made, size_t room,
                     const unsigned char *in, size_t size);
int pc_record_final(struct pc_record_state *state, size_t *made);
int pc_record_set_params(struct pc_record_state *state, const OSSL_PARAM *params);
/* Gives false, and does nothing, unless `params` is one parameter that a record needs. */
bool pc_record_get_param(struct pc_record_state *state, OSSL_PARAM *params);
