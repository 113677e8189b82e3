#include "backends/process/vault/mailbox.h"

#include "abi/process.h"
#include "backends/process/vault/filter.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(PC_TIE_COUNT <= PRIVCALL_MAX_ARGUMENTS, "a copy's ties fit in one delivery");
_Static_assert(CMSG_SPACE(sizeof(int) * PRIVCALL_MAX_ARGUMENTS) ==
                   CMSG_LEN(sizeof(int) * PRIVCALL_MAX_ARGUMENTS),
               "the kernel has no room to hand over more descriptors than a delivery holds");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pc_delivery deliveries[PC_MAX_LANES + 1];

void pc_delivery_discard(struct pc_delivery *delivery)
{
    while (delivery->count != 0)
        close(delivery->fds[--delivery->count]);
}

bool pc_delivery_receive(int fd, void *body, size_t size, struct pc_delivery *delivery)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof delivery->fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){body, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};

    *delivery = (struct pc_delivery){0};
    ssize_t received = recvmsg(fd, &message, MSG_DONTWAIT);
    if (received < 0)
        return false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
            delivery->count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(delivery->fds, CMSG_DATA(part), delivery->count * sizeof(int));
        }
    }
    if ((size_t)received != size || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0)
        pc_delivery_discard(delivery);
    return true;
}

static bool sort_next_letter(void)
{
    struct pc_letter letter;
    struct pc_delivery delivery;

    if (!pc_delivery_receive(PC_FD_MAILBOX, &letter, sizeof letter, &delivery))
        return false;
    if (delivery.count == 0 || letter.slot > PC_CONTROL) {
        pc_delivery_discard(&delivery);
    } else {
        pc_delivery_discard(&deliveries[letter.slot]);
        deliveries[letter.slot] = delivery;
    }
    return true;
}

int pc_mailbox_take(uint32_t slot, int *fds, size_t count)
{
    struct pc_delivery *delivery = &deliveries[slot];

    pthread_mutex_lock(&mutex);
    while (sort_next_letter())
        continue;
    bool matches = delivery->count == count;
    if (matches) {
        memcpy(fds, delivery->fds, count * sizeof *fds);
        delivery->count = 0;
    }
    pc_delivery_discard(delivery);
    pthread_mutex_unlock(&mutex);
    return matches ? 0 : -1;
}

void pc_mailbox_forget(void)
{
    for (size_t slot = 0; slot <= PC_CONTROL; slot++)
        if (deliveries[slot].count != 0)
            pc_delivery_discard(&deliveries[slot]);
}
