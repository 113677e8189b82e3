/* Has the vault read a key file, which is opened here, with the program's own rights. */
#pragma once

#include "keys/client/key.h"

/* The vault's answer. It is too large for the stack of one of OpenSSL's async jobs. */
struct pc_loaded_key {
    struct pc_key_report report;
    bool is_encrypted;
    unsigned vault_number; /* of the vault that sealed it */
    size_t sealed_size;
    unsigned char sealed[PC_CAPABILITY_MAX];
};

/* Gives a descriptor of a regular file within the limit on size, or else a negative errno. */
int pc_key_file_open(const char *path, const char *name, struct pc_failure *failure);

/* The caller has a hold, and frees `*loaded` whatever the result. */
int pc_key_file_load(const char *path, pc_ask_passphrase *ask, void *ask_argument,
                     struct pc_loaded_key **loaded, struct pc_failure *failure);
/* The same from a file that is open, and that can seek. Errors call it `name`. */
int pc_key_file_load_open(int fd, const char *name, pc_ask_passphrase *ask, void *ask_argument,
                          struct pc_loaded_key **loaded, struct pc_failure *failure);
void pc_loaded_key_free(struct pc_loaded_key *key);
