/* The socket by which descriptors reach a helper from a program that keeps none open for it. */
#pragma once

#include "backends/process/host/helper.h"

/* Draws the token, and gives the helper's end: a descriptor, or a negative errno with a message. */
int pc_fd_socket_create(struct pc_fd_socket *fd_socket, uint32_t token[PC_TOKEN_WORDS],
                        uint32_t message_size);

struct pc_fd_send {
    const struct pc_fd_socket *fd_socket;
    const struct pc_instance *helper; /* that must be alive, or NULL */
    const uint32_t *token;
    struct iovec body; /* what follows the token */
    const int *fds;
    size_t fd_count;
};

/* Gives 0 or a negative errno. -ETIMEDOUT and -EOWNERDEAD come without a message. */
int pc_fd_socket_send(const struct pc_fd_send *send, struct pc_deadline *deadline);
