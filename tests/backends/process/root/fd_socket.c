/*
 * The helper's socket. Root is needed only to borrow it from the helper: that gives its address,
 * so that no other socket is ever sent anything, and shows what waits in it.
 */
#include "backends/process/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define MAX_FDS 20

static int fd_socket;
static struct sockaddr_un address;
static socklen_t address_size = sizeof address;
static struct pc_fd_message genuine;

static void open_and_find_fd_socket(void)
{
    open_probe_with(OPTIONS(.timeout_ms = PATIENCE_MS));
    int helper = (int)syscall(SYS_pidfd_open, helper_pid(), 0);

    for (int fd = 0;; fd++) {
        require(fd < 16);
        fd_socket = (int)syscall(SYS_pidfd_getfd, helper, fd, 0);
        if (getsockname(fd_socket, (struct sockaddr *)&address, &address_size) == 0)
            break;
        close(fd_socket);
    }
    memcpy(genuine.token, own_channel()->token, sizeof genuine.token);
}

static bool is_ready(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void send_fds(struct pc_fd_message body, size_t size, int fd, size_t copies)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_FDS * sizeof fd)] = {0};
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = address_size,
                             .msg_iov = &(struct iovec){&body, size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(copies * sizeof fd)};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    *rights = (struct cmsghdr){CMSG_LEN(copies * sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < copies; i++)
        memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
    require(sendmsg(sender, &message, 0) == (ssize_t)size && close(sender) == 0);
}

TEST(a_strangers_messages_never_reach_the_helper)
{
    int ends[2];

    open_and_find_fd_socket();
    require(pipe(ends) == 0);
    IN_CHILD () {
        close_vault();
        become_user();
        /* More than the socket could queue, and each wrong by a single bit. */
        for (unsigned guess = 0; guess < 1024; guess++) {
            struct pc_fd_message message = genuine;

            message.token[guess / 32 % PC_TOKEN_WORDS] ^= 1U << guess % 32;
            send_fds(message, sizeof message, ends[1], 1);
        }
        for (size_t size = 0; size < sizeof genuine.token; size++)
            send_fds(genuine, size, ends[1], 1);
    }
    require(!is_ready(fd_socket));
    require(close(ends[1]) == 0 && is_ready(ends[0]));
    assert_fully_working();

    send_fds(genuine, sizeof genuine, STDERR_FILENO, 1);
    require(is_ready(fd_socket));
}

TEST(a_forged_letter_from_the_program_is_thrown_away)
{
    static const struct {
        uint32_t slot;
        size_t size;
        size_t copies;
    } forgeries[] = {
        {PC_CONTROL + 1, sizeof genuine, 1}, {UINT32_MAX, sizeof genuine, 1},
        {0, sizeof genuine - 1, 1},          {0, sizeof genuine, PRIVCALL_MAX_ARGUMENTS + 1},
        {0, sizeof genuine, MAX_FDS},
    };

    open_and_find_fd_socket();
    for (size_t i = 0; i < COUNT(forgeries); i++) {
        struct pc_fd_message message = genuine;
        int ends[2];

        message.slot = forgeries[i].slot;
        require(pipe(ends) == 0);
        send_fds(message, forgeries[i].size, ends[1], forgeries[i].copies);
        require(close(ends[1]) == 0 && !is_ready(ends[0]));
        assert_int_equal(ASK(file_checksum, file_holding("abc", 3)), checksum_of("abc", 3));
        assert_eventually(is_ready(ends[0]));
    }
}

TEST(a_copy_requested_with_forged_descriptors_ends_and_spares_its_source)
{
    mark_offspring();
    open_and_find_fd_socket();
    size_t before = count_offspring();
    int forgeries[] = {open("/dev/null", O_RDWR), file_holding("", 0),
                       file_of_pattern(sizeof(struct pc_channel))};

    genuine.slot = PC_CONTROL;
    for (size_t i = 0; i < COUNT(forgeries); i++) {
        send_fds(genuine, sizeof genuine, forgeries[i], PC_HELPER_FD_COUNT);
        assert_int_equal(FORGE(PC_CONTROL, PC_COMMAND_COPY, 0)->result, 0);
        assert_eventually(count_offspring() == before);
        assert_alive();
    }
}
