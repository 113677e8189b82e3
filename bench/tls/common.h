/* What the programs of the TLS benchmark share. Any failure ends the program. */
#pragma once

#include <limits.h>
#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>

#define PC_MAX_KEYS 10000

uint64_t pc_clock_ns(void);

/* Unless it `holds`, says "cannot `action`" with OpenSSL's reasons. */
void pc_require(bool holds, const char *action);

unsigned pc_parse_count(const char *text, unsigned most);

/* `kind` is plain or linked. */
void pc_name_key_file(char path[PATH_MAX], const char *folder, unsigned number, const char *kind);

/* Reads a key as a server does, and makes sure that the provider for its kind has it. */
EVP_PKEY *pc_read_key(const char *folder, unsigned number, const char *kind);
