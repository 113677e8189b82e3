#include "backends/process/vault/fd_socket.h"

#include "abi/process.h"
#include "backends/process/vault/filter.h"
#include "base/system_call.h"
#include "vault/random_device.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(PC_HELPER_FD_COUNT <= PRIVCALL_MAX_ARGUMENTS,
               "a copy's descriptors fit in one message");
_Static_assert(CMSG_SPACE(sizeof(int) * PRIVCALL_MAX_ARGUMENTS) ==
                   CMSG_LEN(sizeof(int) * PRIVCALL_MAX_ARGUMENTS),
               "the kernel has no room to hand over more descriptors than the struct holds");

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pc_received_fds fds_by_slot[PC_MAX_LANES + 1];

/* close() would take a descriptor with the random device's number for that device. */
void pc_close_received_fds(struct pc_received_fds *received)
{
    while (received->count != 0)
        PC_SYSCALL(SYS_close, received->fds[--received->count]);
}

/* The descriptor limit rules this out, unless SELinux kept the helper from setting it. */
static bool has_random_fd(const struct pc_received_fds *received)
{
    for (size_t i = 0; i < received->count; i++)
        if (pc_is_random_fd(received->fds[i]))
            return true;
    return false;
}

bool pc_receive_fds(int fd, void *body, size_t size, struct pc_received_fds *received)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof received->fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){body, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};

    *received = (struct pc_received_fds){0};
    ssize_t length = recvmsg(fd, &message, MSG_DONTWAIT);
    if (length < 0)
        return false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
            received->count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(received->fds, CMSG_DATA(part), received->count * sizeof(int));
        }
    }
    if ((size_t)length != size || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) != 0 ||
        has_random_fd(received))
        pc_close_received_fds(received);
    return true;
}

static bool sort_next_message(void)
{
    struct pc_fd_message message;
    struct pc_received_fds received;

    if (!pc_receive_fds(PC_FD_SOCKET, &message, sizeof message, &received))
        return false;
    if (received.count == 0 || message.slot > PC_CONTROL) {
        pc_close_received_fds(&received);
    } else {
        pc_close_received_fds(&fds_by_slot[message.slot]);
        fds_by_slot[message.slot] = received;
    }
    return true;
}

int pc_fd_socket_take(uint32_t slot, int *fds, size_t count)
{
    struct pc_received_fds *received = &fds_by_slot[slot];

    pthread_mutex_lock(&mutex);
    while (sort_next_message())
        continue;
    bool matches = received->count == count;
    if (matches) {
        memcpy(fds, received->fds, count * sizeof *fds);
        received->count = 0;
    }
    pc_close_received_fds(received);
    pthread_mutex_unlock(&mutex);
    return matches ? 0 : -1;
}

void pc_fd_socket_forget(void)
{
    for (size_t slot = 0; slot <= PC_CONTROL; slot++)
        if (fds_by_slot[slot].count != 0)
            pc_close_received_fds(&fds_by_slot[slot]);
}
