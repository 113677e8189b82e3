/* What a linked key does with its private half. */
#ifndef PC_KEYS_CLIENT_OPERATIONS_H
#define PC_KEYS_CLIENT_OPERATIONS_H

#include "keys/client/key.h"

/* What to work on, and where the result goes. `*size` is the room going in. */
struct pc_job {
    const struct pc_scheme *scheme;
    struct pc_bytes input;
    struct pc_bytes label; /* OAEP's label, or EdDSA's context string */
    unsigned char *output;
    size_t *size;
};

bool pc_key_sign(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure);
bool pc_key_decrypt(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure);
/* The input is the peer's encoded public key. There is no scheme. */
bool pc_key_derive(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure);
/* Uses the private half in the vault, and checks the result with the public half here. */
bool pc_key_check(struct pc_key *key, struct pc_failure *failure);

#endif
