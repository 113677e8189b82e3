#include "keys/client/mailbox.h"

#include "base/futex.h"
#include "keys/client/wait.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>

/* Only its socket tells that the service was killed. */
#define LOOK_AT_SOCKET_NS (10ULL * PC_NS_PER_MS)

/* On one core, this many yields let the service, its vault and the service again run. */
#define USUAL_YIELDS 3
/* After a move, the service takes up to this long to follow, and its replies come from afar. */
#define FOLLOW_NS   (4ULL * PC_NS_PER_MS)
#define FAR_WAIT_NS 100000U
/* A yield that has let another task run for its whole time slice stops the yielding for a while. */
#define LOST_YIELD_NS  500000U
#define BACKOFF_FACTOR 50U
#define MAX_BACKOFF_NS (200ULL * PC_NS_PER_MS)

void pc_mailbox_accept(struct pc_service_socket *connection, int fd)
{
    const size_t size = sizeof *connection->mailbox;
    struct pc_mailbox *mailbox = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    connection->takes_mailbox = false;
    close(fd);
    if (mailbox == MAP_FAILED)
        return;
    /* A child could otherwise read its parent's replies. */
    if (madvise(mailbox, size, MADV_DONTFORK) != 0) {
        munmap(mailbox, size);
        return;
    }
    mailbox->is_mapped = true;
    connection->mailbox = mailbox;
}

bool pc_mailbox_post(const struct pc_service_socket *connection, const struct iovec *parts,
                     size_t count, size_t reply_room)
{
    struct pc_mailbox *mailbox = connection->mailbox;
    size_t size = 0;

    if (mailbox == NULL || mailbox->state != PC_MAILBOX_LISTENING)
        return false;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    bool fits = MAX(size, reply_room) <= sizeof mailbox->bytes;
    unsigned char *end = mailbox->bytes;
    for (size_t i = 0; fits && i < count; i++)
        if (parts[i].iov_len != 0)
            end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
    mailbox->request_size = (uint32_t)size;
    mailbox->reply_size = 0;
    if (!pc_mailbox_end_listening(mailbox, fits ? PC_MAILBOX_POSTED : PC_MAILBOX_ON_SOCKET)) {
        explicit_bzero(mailbox->bytes, sizeof mailbox->bytes);
        return false;
    }
    pc_futex_wake(&mailbox->state);
    return fits;
}

static bool is_closed(const struct pc_service_socket *connection)
{
    return !pc_service_socket_is_ours(connection) ||
           poll(&(struct pollfd){connection->fd, POLLIN, 0}, 1, 0) > 0;
}

/*
 * A client that sleeps is woken on an idle core, away from the service's thread, and each later
 * request then waits twice for a core to wake. One that yields keeps its place.
 */
static void yield_for_reply(const struct pc_mailbox *mailbox)
{
    static _Thread_local uint64_t resumes_ns, followed_ns;
    static _Thread_local int last_cpu;
    const uint64_t start = pc_now_ns();
    const int cpu = sched_getcpu();
    uint64_t taken = 0;

    if (cpu != last_cpu)
        followed_ns = start + FOLLOW_NS;
    last_cpu = cpu;
    if (start < resumes_ns)
        return;
    for (int i = 0; mailbox->state == PC_MAILBOX_POSTED && taken < FAR_WAIT_NS &&
                    (i < USUAL_YIELDS || start < followed_ns);
         i++) {
        sched_yield();
        taken = pc_now_ns() - start;
    }
    if (taken > LOST_YIELD_NS)
        resumes_ns = start + MIN(taken * BACKOFF_FACTOR, MAX_BACKOFF_NS);
}

ssize_t pc_mailbox_receive(const struct pc_service_socket *connection, struct iovec room,
                           struct pc_deadline *deadline)
{
    struct pc_mailbox *mailbox = connection->mailbox;

    yield_for_reply(mailbox);
    atomic_compare_exchange_strong(&mailbox->state, &(uint32_t){PC_MAILBOX_POSTED},
                                   PC_MAILBOX_AWAITED);
    for (bool has_waited = false; mailbox->state == PC_MAILBOX_AWAITED; has_waited = true) {
        if (has_waited && is_closed(connection))
            break;
        int err = has_waited ? pc_may_wait(deadline) : 0;
        if (err != 0)
            return err;
        pc_futex_wait(&mailbox->state, PC_MAILBOX_AWAITED, pc_now_ns() + LOOK_AT_SOCKET_NS);
    }
    uint32_t size = mailbox->reply_size;
    if (size > MIN(room.iov_len, sizeof mailbox->bytes))
        return -EPROTO;
    memcpy(room.iov_base, mailbox->bytes, size);
    explicit_bzero(mailbox->bytes, size);
    return size != 0 ? (ssize_t)size : -ECONNRESET;
}
