/* The keys and links that a server is seen to have. A key is known by its public half. */
#pragma once

#include "audit/key_search/walk.h"
#include "keys/client/record.h"
#include "keys/session_record.h"

#include <openssl/x509.h>

struct pc_seen_key {
    struct pc_seen_key *next;
    int algorithm;               /* a NID. RSA-PSS counts as EVP_PKEY_RSA. */
    int curve;                   /* a NID, or 0 */
    struct pc_span public_value; /* as the vault describes it, or empty if it is not known */
    const char *kind;            /* such as "RSA-2048" */
    const char *name;            /* from its certificate, or NULL */
    bool is_authority;           /* only the certificates of authorities have it */
    bool is_linked;
    bool is_presented;
    bool has_own_file;        /* the server names a file with its certificate and no private key */
    const char *mixed_file;   /* or one with both */
    const char *mixed_target; /* or one with both that a file link names too */
    struct pc_pids holders;   /* the processes that have the private half */
};

struct pc_seen_link {
    struct pc_seen_link *next;
    struct pc_seen_key *key;
    bool is_service;
    const char *path; /* of the key file, or of the service's socket */
    uint8_t id[PC_LINK_ID_SIZE];
    uint32_t service_user;
    uint64_t uses;
    struct pc_pids processes;
    enum pc_reason fault; /* why it does not work, or PC_KEY_OK */
    const char *doubt;    /* why that could not be checked, or NULL */
    const char *reader;   /* a user of the server who can read the key file, or NULL */
};

/* A process that has loaded the provider for session keys. */
struct pc_seen_sessions {
    struct pc_seen_sessions *next;
    pid_t pid;
    struct pc_session_record record; /* its texts end with a NUL */
};

struct pc_inventory {
    struct pc_seen_key *keys;
    struct pc_seen_link *links;
    struct pc_seen_sessions *sessions;
    bool wants_sessions; /* a process has that provider, or the environment that asks for it */
    pid_t plain_reader;  /* a process in which OpenSSL has read a plain key, or 0 */
    const char *gap;     /* why the search may have missed something, and what to do; or NULL */
};

extern struct pc_inventory pc_seen;

/* If it is, this sets the gap. */
bool pc_is_too_late(uint64_t deadline_ns);

/* Each gives the key's one entry, which it makes if need be. */
struct pc_seen_key *pc_see_key(int algorithm, int curve, struct pc_span public_value);
struct pc_seen_key *pc_see_certificate(X509 *certificate);

bool pc_has_used_a_link(void);

/*
 * Whether the base64 from `start` to `end` ends as a service link does. Such a block is no key,
 * even under a key's label.
 */
bool pc_ends_as_service_link(const unsigned char *start, const unsigned char *end);

/* `record` is untrusted, and `room` bytes can be read there. False if it is not whole. */
bool pc_see_record(const struct pc_key_record *record, size_t room, pid_t pid);
void pc_see_session_record(const struct pc_session_record *record, pid_t pid);
