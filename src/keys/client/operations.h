/* What a linked key does with its private half. */
#ifndef PC_KEYS_CLIENT_OPERATIONS_H
#define PC_KEYS_CLIENT_OPERATIONS_H

#include "keys/client/key.h"

/* What to sign or decrypt, and where to. `*size` is the room going in. */
struct pc_job {
    const struct pc_scheme *scheme;
    struct pc_bytes input;
    struct pc_bytes label;
    unsigned char *output;
    size_t *size;
};

bool pc_key_sign(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure);
bool pc_key_decrypt(struct pc_key *key, const struct pc_job *job, struct pc_failure *failure);
/* Signs in the vault, and verifies here. */
bool pc_key_check(struct pc_key *key, struct pc_failure *failure);

#endif
