/*
 * The one way to a private key in the key vault. The vault reads the key's file, and the program
 * gets only the public half and the use of the key. Keys work from any thread, after a fork, and
 * after the vault has been restarted.
 *
 * A function that returns int gives 0, or else a negative errno and the cause in `failure`.
 */
#pragma once

#include "keys/client/failure.h"
#include "keys/client/link.h"

#include <stddef.h>
#include <string.h>

struct pc_key;

struct pc_span {
    const void *data;
    size_t size;
};

struct pc_key_description {
    enum pc_key_type type;
    bool came_with_certificate;  /* in the same file */
    struct pc_span public_value; /* a big-endian modulus, an uncompressed point or a raw key */
    struct pc_span exponent;     /* big-endian, and empty unless the key is RSA */
    struct pc_key_settings settings;
};

/* What to work on, and where the result goes. */
struct pc_key_job {
    const struct pc_scheme *scheme; /* not used in deriving */
    struct pc_span input;           /* a digest, EdDSA's message, a ciphertext or a peer's key */
    struct pc_span label;           /* OAEP's label, or EdDSA's context string */
    unsigned char *output;
    size_t *size; /* the room in `output` going in, and the size of the result coming out */
};

/*
 * The vault stays open while there is a hold or a key. The first of them reads the PRIVCALL_
 * settings, so take a hold early if the program may empty its environment, as servers do.
 */
void pc_keys_hold(void);
void pc_keys_release(void);

/*
 * For a language's runtime, before it loads a key. While a call waits for the key service, it calls
 * `check` at least ten times a second, with no lock held. True ends the call with -EINTR.
 */
void pc_keys_set_interrupt_check(bool (*check)(void));

/* Writes a passphrase of at most `room` bytes and its size, or gives false. */
typedef bool pc_ask_passphrase(void *argument, char *passphrase, size_t room, size_t *size);

/* Its argument is a pc_span, or NULL if there is no passphrase. */
static inline bool pc_give_passphrase(void *given, char *passphrase, size_t room, size_t *size)
{
    const struct pc_span *span = given;

    if (span == NULL || span->size > room)
        return false;
    memcpy(passphrase, span->data, span->size);
    *size = span->size;
    return true;
}

/* `path` names a key file, not a link. `ask` is called only if it is encrypted, and may be NULL. */
int pc_key_load(const char *path, pc_ask_passphrase *ask, void *ask_argument, struct pc_key **key,
                struct pc_failure *failure);
/* The same for either kind of link. With a service link, the key stays in the service's vault. */
int pc_key_load_link(const struct pc_link *link, pc_ask_passphrase *ask, void *ask_argument,
                     struct pc_key **key, struct pc_failure *failure);
/* The same for a variable's value, which is wiped and unset if it loads. */
int pc_key_load_variable(const char *name, pc_ask_passphrase *ask, void *ask_argument,
                         struct pc_key **key, struct pc_failure *failure);
/* The same for a path that may name a key file or a link, and may be relative. */
int pc_key_load_any(const char *path, pc_ask_passphrase *ask, void *ask_argument,
                    struct pc_key **key, struct pc_failure *failure);
/* Takes NULL. */
void pc_key_free(struct pc_key *key);

/* The result lasts as long as the key. */
const struct pc_key_description *pc_key_describe(const struct pc_key *key);

/* PC_DERIVE gives the secret shared with a peer, whose key is encoded as `public_value` is. */
int pc_key_use(struct pc_key *key, enum pc_key_action action, const struct pc_key_job *job,
               struct pc_failure *failure);
