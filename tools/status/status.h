/* `privcall status`: shows whether a running server's keys are protected. */
#pragma once

#include "status/handshake.h"

/* What becomes of one process's session keys. */
enum pc_sessions_state {
    PC_TLS_NOT_ASKED,
    PC_TLS_NOT_STARTED, /* asked for, in a process that has not started TLS */
    PC_TLS_PROTECTED,
    PC_TLS_MIXED, /* those of libssl are protected, but it has another TLS too */
    PC_TLS_NOT_IN_FORCE,
    PC_TLS_REFUSED,
};

struct pc_session_keys {
    enum pc_sessions_state state;
    const char *backend; /* NULL if it has started no vault */
    const char *cause;   /* NULL if they are protected, or were not asked for */
    uint64_t exchanges;
};

struct pc_server {
    const char *unit; /* NULL if a process was named */
    pid_t top;
    const char *obstacle, *remedy; /* set if the server could not be looked at */
    struct pc_search search;
    struct pc_handshake *handshakes;
    struct pc_session_keys *sessions; /* one for each process of the search */
};

/* Each result is the exit status. */
struct pc_judgement {
    enum {
        PC_PROTECTED,
        PC_NOT_PROTECTED,
        PC_CANNOT_TELL,
    } result;
    const char *cause;
    const char *next_step; /* NULL if it is protected */
};

/* Gives the folder of the unit's control group, or else NULL and sets the obstacle. */
const char *pc_find_control_group(struct pc_server *server);
void pc_add_control_group(struct pc_pids *pids, const char *folder);

/* Sets each link's fault, doubt and reader. */
void pc_check_links(const struct pc_search *search);

/* Sets `sessions`. */
void pc_check_sessions(struct pc_server *server);
/* The first process whose session keys are in that state, or -1. */
ssize_t pc_find_sessions(const struct pc_server *server, enum pc_sessions_state state);

/* Such as "the P-256 key of example.org". */
const char *pc_name_key(const struct pc_seen_key *key);
struct pc_judgement pc_judge(const struct pc_server *server);

void pc_print_status(const struct pc_server *server, struct pc_judgement verdict);
void pc_print_status_json(const struct pc_server *server, struct pc_judgement verdict);
