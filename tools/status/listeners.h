/* The TCP sockets on which a server listens. */
#pragma once

#include "audit/key_search/walk.h"

#include <netinet/in.h>

struct pc_listener {
    struct pc_listener *next;
    pid_t owner;
    int network;            /* its namespace, or -1 if that is ours */
    struct in6_addr target; /* where to connect. An IPv4 address is mapped. */
    uint16_t port;
    const char *address;     /* as it is bound, for people */
    const char *why_not_try; /* set if a connection might reach anything else */
};

struct pc_listener *pc_find_listeners(const struct pc_pids *pids);
/* Whether the child shares a listening socket of its parent's, or has none while its parent has. */
bool pc_works_for(pid_t child, pid_t parent);

/* Starts to connect, without blocking. Gives the socket, or -1 and errno. */
int pc_listener_connect(const struct pc_listener *listener);
