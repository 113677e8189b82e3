/* Has the vault read a key file, which is opened here, with the program's own rights. */
#ifndef PC_KEYS_CLIENT_KEY_FILE_H
#define PC_KEYS_CLIENT_KEY_FILE_H

#include "keys/client/failure.h"
#include "keys/report.h"

#include <openssl/core.h>

/* Too large for the stack of an async job. */
struct pc_loaded_key {
    struct pc_key_report report;
    bool is_encrypted;
    unsigned vault_number; /* of the vault that sealed it */
    size_t sealed_size;
    unsigned char sealed[PC_SEALED_MAX];
};

/* `ask` is called only for an encrypted key, and may be NULL. The caller holds the connection. */
struct pc_loaded_key *pc_key_file_load(const char *path, OSSL_PASSPHRASE_CALLBACK *ask,
                                       void *ask_argument, struct pc_failure *failure);
void pc_loaded_key_free(struct pc_loaded_key *key);

#endif
