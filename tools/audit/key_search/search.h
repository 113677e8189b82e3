/* `privcall audit --pid`: searches running processes for a private key. */
#pragma once

#include "common/memory.h"

#include <openssl/evp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

/* As grep and diff have it, trouble has a status apart from both answers. */
#define PC_EXIT_NO_VERDICT 2

/* A pattern is this many bytes of the key. One is enough, since freed memory keeps only a part. */
#define PC_PATTERN_SIZE 16

enum pc_key_part {
    PC_PART_EXPONENT,
    PC_PART_PRIME,
    PC_PART_CRT_EXPONENT,
    PC_PART_CRT_COEFFICIENT,
    PC_PART_SCALAR,
    PC_PART_SEED,
    PC_PART_EXPANDED_SEED,
    PC_PART_COUNT,
};

enum pc_key_form {
    PC_FORM_RAW,
    PC_FORM_REVERSED,
    PC_FORM_BIG_ENDIAN,
    PC_FORM_LITTLE_ENDIAN,
    PC_FORM_DER,
    PC_FORM_PEM,
    PC_FORM_COUNT,
};

struct pc_matches {
    bool has[PC_PART_COUNT][PC_FORM_COUNT];
    bool has_any;
};

/* Over all passes, a process keeps the one that comes last in this list. */
enum pc_search_state {
    PC_ENDED,
    PC_SEARCHED,
    PC_UNREADABLE,
    PC_VAULT,
};

struct pc_searched_process {
    pid_t pid;
    char name[64];
    enum pc_search_state state;
    const char *reason; /* why it is unreadable */
    bool has_ring_area;
    bool has_pkey_vault;
    uint64_t bytes; /* searched, over all passes */
    struct pc_matches matches;
};

struct pc_search {
    struct pc_searched_process *processes; /* the first is the one that the user named */
    size_t count;
    unsigned passes;
};

/* These two end the program with a message if they fail. */
EVP_PKEY *pc_read_key(const char *path, const char *passphrase_file);
void pc_make_patterns(const EVP_PKEY *key);

void pc_find_patterns(const unsigned char *bytes, size_t size, struct pc_matches *matches);
/* `task` is a thread's folder in /proc. PC_ENDED means that the thread has no memory any more. */
enum pc_search_state pc_search_memory(int task, struct pc_searched_process *process);
/* One pass over a process and its descendants. */
void pc_search_process_tree(struct pc_search *search, pid_t top);

/* Both give the exit status. */
int pc_print_search(const struct pc_search *search);
int pc_print_search_json(const struct pc_search *search);
