/* What is asked of a private key. The caller chooses all of it, so each operation checks it. */
#pragma once

#include "keys/protocol.h"

#include <openssl/crypto.h>
#include <privcall/vault.h>

struct pc_key_request {
    enum pc_key_action action;
    struct pc_scheme scheme;
    privcall_in input;
    privcall_in label; /* OAEP's label, or a signature's context string */
};

/* `size` is the room going in. */
struct pc_answer {
    unsigned char data[PC_RSA_MAX_BYTES];
    size_t size;
    unsigned char *large; /* holds the result instead, unless it is NULL */
};

/* For a result that may not fit `data`, which is small so that it is quick to wipe. */
static inline bool pc_answer_enlarge(struct pc_answer *answer, size_t size)
{
    answer->size = size;
    answer->large = OPENSSL_malloc(size);
    return answer->large != NULL;
}

static inline const unsigned char *pc_bytes_of(privcall_in input)
{
    return (const unsigned char *)input.data;
}
