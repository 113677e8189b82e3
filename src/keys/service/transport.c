/* The client can write the whole mailbox, so each size is read once, and no wait there is long. */
#include "keys/service/transport.h"

#include "base/futex.h"
#include "keys/service_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>

/* A process that signs once, as each of PostgreSQL's does, would gain nothing from a mailbox. */
#define SUCCESSES_BEFORE_OFFER 8
#define LISTEN_NS              (50ULL * PC_NS_PER_MS)
#define OUTPUT_TIMEOUT_NS      (5ULL * PC_NS_PER_S)
#define OUTPUT_TURN_MS         100

/* The kernel limits the descriptors that we have in flight, and loading a key sends one too. */
#define MAX_UNREAD_OFFERS 128
static atomic_uint unread_offers;

/* An offer that is unread when its connection ends may stay so, and is counted for good. */
static void note_if_offer_is_read(struct pc_transport *transport)
{
    int unread;

    if (transport->is_offer_unread && ioctl(transport->fd, SIOCOUTQ, &unread) == 0 && unread == 0) {
        transport->is_offer_unread = false;
        unread_offers--;
    }
}

/*
 * Gives its descriptor, or -1. Without the seals, a client could shrink it and crash us. A page
 * that got its memory only when touched could raise SIGBUS where overcommit is off.
 */
static int make_mailbox(struct pc_transport *transport)
{
    int fd = memfd_create("privcall-mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *page = MAP_FAILED;

    if (fd >= 0 && fallocate(fd, 0, 0, sizeof *transport->mailbox) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        page = mmap(NULL, sizeof *transport->mailbox, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED) {
        transport->mailbox = page;
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

static int offer_if_due(struct pc_transport *transport, enum pc_reason reason)
{
    if (transport->mailbox != NULL || reason != PC_KEY_OK ||
        ++transport->successes < SUCCESSES_BEFORE_OFFER)
        return -1;
    int fd = ++unread_offers <= MAX_UNREAD_OFFERS ? make_mailbox(transport) : -1;
    transport->is_offer_unread = fd >= 0;
    if (fd < 0)
        unread_offers--;
    return fd;
}

/* The client has a turn, which it may not keep for long. */
static bool send_rest(int fd, const unsigned char *bytes, size_t sent, size_t size)
{
    const uint64_t deadline = pc_now_ns() + OUTPUT_TIMEOUT_NS;

    while (sent < size && pc_now_ns() < deadline) {
        (void)poll(&(struct pollfd){fd, POLLOUT, 0}, 1, OUTPUT_TURN_MS);
        ssize_t count = send(fd, bytes + sent, size - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count < 0 && errno != EAGAIN)
            return false;
        sent += (size_t)MAX(count, 0);
    }
    return sent == size;
}

static bool send_reply(struct pc_transport *transport, struct pc_service_reply reply,
                       const void *bytes)
{
    struct iovec parts[] = {{&reply, sizeof reply}, {(void *)bytes, reply.size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    union pc_one_descriptor control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};

    note_if_offer_is_read(transport);
    int offered = offer_if_due(transport, reply.reason);
    if (offered >= 0) {
        memcpy(CMSG_DATA(&control.header), &offered, sizeof offered);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    } else if (transport->mailbox != NULL && transport->mailbox->is_mapped) {
        transport->mailbox->state = PC_MAILBOX_LISTENING;
    }
    ssize_t count = sendmsg(transport->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (offered >= 0)
        close(offered);
    /* Any other reply fits an empty socket, so a client that fills it is not reading. */
    if (reply.size > PC_REPLY_MAX && count >= (ssize_t)sizeof reply)
        return send_rest(transport->fd, bytes, (size_t)count - sizeof reply, reply.size);
    return count == (ssize_t)(sizeof reply + reply.size);
}

bool pc_transport_reply(struct pc_transport *transport, enum pc_reason reason, const void *bytes,
                        size_t size)
{
    struct pc_service_reply reply = {reason, (uint32_t)size};
    struct pc_mailbox *mailbox = transport->mailbox;

    if (!transport->is_posted)
        return send_reply(transport, reply, bytes);
    if (size > sizeof mailbox->bytes - sizeof reply)
        return false;
    memcpy(mempcpy(mailbox->bytes, &reply, sizeof reply), bytes, size);
    mailbox->reply_size = (uint32_t)(sizeof reply + size);
    if (atomic_exchange(&mailbox->state, PC_MAILBOX_LISTENING) == PC_MAILBOX_AWAITED)
        pc_futex_wake(&mailbox->state);
    return true;
}

size_t pc_transport_take_posted(struct pc_transport *transport,
                                unsigned char bytes[PC_MAILBOX_ROOM])
{
    struct pc_mailbox *mailbox = transport->mailbox;
    uint32_t size = 0;

    if (mailbox == NULL)
        return 0;
    /* One wait is enough. If it ends early, the next request merely takes the socket. */
    if (mailbox->state == PC_MAILBOX_LISTENING)
        pc_futex_wait(&mailbox->state, PC_MAILBOX_LISTENING, pc_now_ns() + LISTEN_NS);
    if (!pc_mailbox_end_listening(mailbox, PC_MAILBOX_ON_SOCKET) &&
        mailbox->state != PC_MAILBOX_ON_SOCKET)
        size = mailbox->request_size;
    size = MIN(size, PC_MAILBOX_ROOM);
    memcpy(bytes, mailbox->bytes, size);
    explicit_bzero(mailbox->bytes, size);
    transport->is_posted = size != 0;
    return size;
}

void pc_transport_end(struct pc_transport *transport)
{
    if (transport->mailbox == NULL)
        return;
    note_if_offer_is_read(transport);
    transport->mailbox->state = PC_MAILBOX_ON_SOCKET;
    pc_futex_wake(&transport->mailbox->state);
    munmap(transport->mailbox, sizeof *transport->mailbox);
}
