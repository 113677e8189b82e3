/* Makes a key from a key file. */
#ifndef PC_KEYS_CLIENT_LOAD_H
#define PC_KEYS_CLIENT_LOAD_H

#include "keys/client/key.h"

/* `ask` is called only for an encrypted key, and may be NULL. The caller holds the connection. */
struct pc_key *pc_key_load(OSSL_LIB_CTX *library, const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                           void *ask_argument, struct pc_failure *failure);

#endif
