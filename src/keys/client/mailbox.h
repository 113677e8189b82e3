/* The client's side of a connection's mailbox, which keys/mailbox.h describes. */
#pragma once

#include "base/deadline.h"
#include "keys/client/service_socket.h"

#include <sys/uio.h>

/* Closes `fd`. If it cannot be mapped, the connection goes on without a mailbox. */
void pc_mailbox_accept(struct pc_service_socket *connection, int fd);

/* Gives false if the request must take the socket, where the service then looks for it. */
bool pc_mailbox_post(const struct pc_service_socket *connection, const struct iovec *parts,
                     size_t count, size_t reply_room);

/* After a post. Gives the size of the reply, or a negative errno. */
ssize_t pc_mailbox_receive(const struct pc_service_socket *connection, struct iovec room,
                           struct pc_deadline *deadline);
