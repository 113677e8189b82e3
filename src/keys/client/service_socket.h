/* The process's connections to key services. It keeps idle ones for the next request. */
#pragma once

#include "keys/client/failure.h"
#include "keys/service_protocol.h"

#include <sys/types.h>

/* Nothing waits for longer than this without a look at the clock. A send then gives EAGAIN. */
#define PC_SOCKET_TURN_MS 50

struct pc_service_socket {
    int fd;
    /* The program may fork, or close the descriptor and use its number for something else. */
    pid_t process;
    dev_t device;
    ino_t inode;
    struct pc_service_address address;
    bool takes_mailbox;
    struct pc_mailbox *mailbox; /* may be NULL, and is not mapped in a child */
};

/* Idle connections are closed when the last hold is released. */
void pc_service_sockets_hold(void);
void pc_service_sockets_release(void);

/* Gives NULL if there is none. */
struct pc_service_socket *pc_service_socket_take_idle(const struct pc_service_address *address);

/* Connects to one of the service's names, and checks the user who listens there. */
int pc_service_socket_open(const struct pc_service_address *address,
                           struct pc_service_socket **opened, struct pc_failure *failure);

/* Whether a request has waited in vain for this service, and no connection has worked since. */
bool pc_service_is_given_up(const struct pc_service_address *address);
void pc_service_set_given_up(const struct pc_service_address *address, bool is_given_up);

/* Ask this before using an idle connection's descriptor. */
bool pc_service_socket_is_ours(const struct pc_service_socket *connection);

void pc_service_socket_keep(struct pc_service_socket *connection);
void pc_service_socket_close(struct pc_service_socket *connection);
