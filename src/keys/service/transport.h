/* How one connection's replies and requests travel: by its socket, or by its mailbox. */
#pragma once

#include "keys/mailbox.h"
#include "keys/protocol.h"

#include <stddef.h>

/* Only the descriptor is set to begin with. */
struct pc_transport {
    int fd;
    unsigned successes;
    struct pc_mailbox *mailbox;
    bool is_offer_unread;
    bool is_posted; /* the request that is being served came by the mailbox */
};

/* Waits briefly for a posted request, and gives its size. 0 means that the socket is next. */
size_t pc_transport_take_posted(struct pc_transport *transport,
                                unsigned char bytes[PC_MAILBOX_ROOM]);

/* Answers by the way that the request came. False means that the connection must end. */
bool pc_transport_reply(struct pc_transport *transport, enum pc_reason reason, const void *bytes,
                        size_t size);

/* Call this before closing the socket. */
void pc_transport_end(struct pc_transport *transport);
