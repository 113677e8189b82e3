#include "backends/process/host/fd_socket.h"

#include "backends/process/host/confinement.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#define RECHECK_MS 10

static int open_socket(uint64_t *network_namespace)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof *network_namespace;

    if (fd < 0)
        return pc_fail_errno(errno, "process: cannot create a Unix socket");
    if (getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, network_namespace, &size) == 0)
        return fd;
    int err = errno == ENOPROTOOPT
                  ? pc_fail(ENOTSUP, "process: this kernel is too old; use Linux 5.14 or later")
                  : pc_fail_errno(errno, "process: cannot identify the network namespace");
    close(fd);
    return err;
}

/* Anyone can find the name. The kernel drops a stranger's message before it takes any room. */
static int demand_token(int fd, const uint32_t token[PC_TOKEN_WORDS], uint32_t size)
{
    struct sock_filter steps[4 * PC_TOKEN_WORDS + 4];
    struct sock_filter *step = steps;

    /* One comparison at the end, so that the time says nothing about a partial match. */
    *step++ = (struct sock_filter)BPF_STMT(BPF_LDX | BPF_IMM, 0);
    for (uint32_t i = 0; i < PC_TOKEN_WORDS; i++) {
        *step++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, i * sizeof token[0]);
        *step++ = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_XOR | BPF_K, ntohl(token[i]));
        *step++ = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_OR | BPF_X, 0);
        *step++ = (struct sock_filter)BPF_STMT(BPF_MISC | BPF_TAX, 0);
    }
    *step++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1);
    *step++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, size);
    *step++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);

    struct sock_fprog filter = {.len = (unsigned short)(step - steps), .filter = steps};
    int err = setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
    explicit_bzero(steps, sizeof steps); /* a child would inherit this stack */
    return err;
}

int pc_fd_socket_create(struct pc_fd_socket *fd_socket, uint32_t token[PC_TOKEN_WORDS],
                        uint32_t message_size)
{
    uint64_t name;

    if (getentropy(token, PC_TOKEN_WORDS * sizeof *token) != 0 ||
        getentropy(&name, sizeof name) != 0)
        return pc_fail_errno(errno, "process: cannot get random bytes");
    fd_socket->name.sun_family = AF_UNIX;
    int length = snprintf(fd_socket->name.sun_path + 1, sizeof fd_socket->name.sun_path - 1,
                          "privcall-%016" PRIx64, name);
    fd_socket->name_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);

    int fd = open_socket(&fd_socket->network_namespace);
    if (fd < 0 || (demand_token(fd, token, message_size) == 0 &&
                   bind(fd, (struct sockaddr *)&fd_socket->name, fd_socket->name_size) == 0))
        return fd;
    int err = pc_fail_errno(errno, "process: cannot set up the helper's socket");
    close(fd);
    return err;
}

/*
 * Another process could take the name in another network namespace, or once the helper is dead.
 * Neither holds if the helper is still alive after the socket is connected.
 */
static int connect_to(const struct pc_fd_send *send, int fd, uint64_t network_namespace)
{
    const struct pc_fd_socket *fd_socket = send->fd_socket;

    if (network_namespace != fd_socket->network_namespace)
        return pc_fail(ENETUNREACH, "process: files and fork cannot reach the vault from another "
                                    "network namespace; open it after the change");
    if (connect(fd, (const struct sockaddr *)&fd_socket->name, fd_socket->name_size) != 0)
        return pc_fail_errno(errno, "process: cannot reach the helper's socket");
    return 0;
}

static int deliver(const struct pc_fd_send *send, int fd, struct pc_deadline *deadline)
{
    size_t fds_size = send->fd_count * sizeof *send->fds;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int) * PRIVCALL_MAX_ARGUMENTS)] = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    /* The token is never copied, since a child would inherit this stack. */
    struct iovec parts[] = {{(void *)send->token, PC_TOKEN_WORDS * sizeof *send->token},
                            send->body};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = 2,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(fds_size)};

    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(fds_size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), send->fds, fds_size);
    while (send->helper == NULL || !pc_helper_is_dead(send->helper)) {
        if (sendmsg(fd, &message, MSG_NOSIGNAL) >= 0)
            return 0;
        if (errno != EAGAIN && errno != EINTR)
            return pc_fail_errno(errno, "process: cannot pass a file to the vault");
        if (pc_deadline_passed(deadline))
            return -ETIMEDOUT;
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, RECHECK_MS);
    }
    return -EOWNERDEAD;
}

int pc_fd_socket_send(const struct pc_fd_send *send, struct pc_deadline *deadline)
{
    uint64_t network_namespace = 0;
    int fd = open_socket(&network_namespace);

    if (fd < 0)
        return fd;
    int err = connect_to(send, fd, network_namespace);
    if (err == 0)
        err = deliver(send, fd, deadline);
    close(fd);
    return pc_explain_denial(err);
}
