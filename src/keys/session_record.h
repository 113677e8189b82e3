/*
 * What `privcall status` finds in a program that has loaded the provider for session keys. It holds
 * no secret. Its layout is the same on every CPU, and any change to it needs a new version.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PC_SESSION_RECORD_MAGIC   0x6e6f697373655370ULL /* "pSession" */
#define PC_SESSION_RECORD_VERSION 1

enum pc_session_phase {
    PC_SESSIONS_LOADED, /* the program has made no SSL_CTX yet */
    PC_SESSIONS_IN_VAULT,
    PC_SESSIONS_REFUSED,
};

struct pc_session_record {
    /* Every version starts with these three. A copy has the wrong address, and so is no record. */
    uint64_t magic;
    uint64_t address;
    uint32_t version;

    atomic_uint_least32_t phase;     /* enum pc_session_phase */
    atomic_uint_least64_t exchanges; /* key exchanges; a child starts with its parent's count */
    char backend[16];
    char cause[256]; /* of the refusal */
};
_Static_assert(sizeof(struct pc_session_record) == 304, "the layout is fixed");
