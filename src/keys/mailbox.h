/*
 * A page that the key service shares with one connection's client. While requests come often, those
 * that fit go through it and not through the socket, whose system calls cost more.
 *
 * 1. The service sends the page's descriptor along with a reply. A client that maps it says so.
 * 2. Before each later reply, the service sets LISTENING, and it waits here for a short while.
 * 3. Whoever changes LISTENING first decides. The client may post a request, and either side may
 *    turn to the socket.
 * 4. A request that was posted is answered here. If the state changes with no reply, the service
 *    has closed the connection.
 *
 * Each side copies a message out before it looks at it, since the other can change it at any time.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define PC_MAILBOX_ROOM 4080

enum pc_mailbox_state {
    PC_MAILBOX_ON_SOCKET,
    PC_MAILBOX_LISTENING,
    PC_MAILBOX_POSTED,
    PC_MAILBOX_AWAITED, /* posted, and the client sleeps until it is woken */
};

struct pc_mailbox {
    _Atomic uint32_t state; /* enum pc_mailbox_state, and the futex of both sides */
    _Atomic uint32_t is_mapped;
    _Atomic uint32_t request_size;
    _Atomic uint32_t reply_size;
    unsigned char bytes[PC_MAILBOX_ROOM]; /* as they would be on the socket */
};

/* False if the other side has changed the state first. */
static inline bool pc_mailbox_end_listening(struct pc_mailbox *mailbox, enum pc_mailbox_state next)
{
    return atomic_compare_exchange_strong(&mailbox->state, &(uint32_t){PC_MAILBOX_LISTENING}, next);
}
