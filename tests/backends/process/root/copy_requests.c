/*
 * Who may request a copy of a stateless vault, and whose answer is believed. Root is needed only to
 * borrow the socket from the test's own helper, and to forge an ack for the control.
 */
#include "backends/process/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

static pid_t helper;
static int requests;
static struct sockaddr_un address;
static socklen_t address_size;

/* Stops every copy, so that only the test reads the requests. */
static void open_and_borrow_orders(void)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_STATELESS));
    assert_ok(privcall_lock(vault));
    IN_CHILD () { /* for the second standby */
    }
    helper = helper_pid();
    for (const pid_t *pid = offspring(); *pid; pid++)
        stop_process(*pid);
    int pidfd = (int)syscall(SYS_pidfd_open, helper, 0);
    for (int fd = 1;; fd++) { /* past the fd socket */
        require(fd < 16);
        requests = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
        address_size = sizeof address;
        if (getsockname(requests, (struct sockaddr *)&address, &address_size) == 0)
            return;
        close(requests);
    }
}

static void end_offspring(void)
{
    for (const pid_t *pid = offspring(); *pid; pid++)
        (void)kill(*pid, SIGKILL);
}

static struct mapping find_mapping(pid_t pid, const char *name)
{
    const struct mapping *mapping = mappings_of(pid);

    while (strstr(mapping->name, name) == NULL)
        require(mapping++->size != 0);
    return *mapping;
}

static struct pc_copy_request receive_order(int helper_fds[PC_HELPER_FD_COUNT])
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(PC_HELPER_FD_COUNT * sizeof(int))];
    struct pc_copy_request request;
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};

    require(poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, PATIENCE_MS) == 1);
    require(recvmsg(requests, &message, 0) == sizeof request);
    memcpy(helper_fds, CMSG_DATA((struct cmsghdr *)control), PC_HELPER_FD_COUNT * sizeof(int));
    return request;
}

static void forge_ack(uint64_t nonce)
{
    struct pc_ack *acks = (void *)find_mapping(helper, "privcall-acks").start;
    int memory = open(proc_path(helper, "mem"), O_WRONLY);

    require(pwrite(memory, &nonce, sizeof nonce, (off_t)&acks[nonce % PC_ACK_COUNT]) ==
            sizeof nonce);
}

/* Answers each request as a new copy would, until a call arrives or the caller has given up. */
static bool impostor_gets_a_call(bool has_ack)
{
    pid_t caller;
    bool got_call = false;

    open_and_borrow_orders();
    IN_BACKGROUND (caller)
        REFUSED(EAGAIN, give, 1234);
    for (struct pc_channel *channel = NULL; !got_call && !has_ended(caller);) {
        if (poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, 1) == 1) {
            int helper_fds[PC_HELPER_FD_COUNT];
            uint64_t nonce = receive_order(helper_fds).nonce;
            if (has_ack)
                forge_ack(nonce);
            channel = mmap(NULL, sizeof *channel, PROT_READ, MAP_SHARED,
                           helper_fds[PC_HELPER_FD_CHANNEL], 0);
            struct pc_report ready = {.step = PC_START_READY};
            require(write(helper_fds[PC_HELPER_FD_REPORT], &ready, sizeof ready) == sizeof ready);
        }
        got_call = channel != NULL && channel->slots[0].frame.arguments[0] == 1234;
    }
    if (!got_call)
        assert_passed(caller);
    end_offspring();
    return got_call;
}

TEST(an_impostor_at_a_pools_socket_gets_no_call)
{
    IN_CHILD ()
        assert_true(impostor_gets_a_call(true));
    assert_false(impostor_gets_a_call(false));
}

TEST(a_stranger_that_takes_a_dead_pools_name_cannot_hide_its_death)
{
    open_and_borrow_orders();
    require(close(requests) == 0);
    end_offspring();
    int squatter = socket(AF_UNIX, SOCK_DGRAM, 0);
    assert_eventually(bind(squatter, (struct sockaddr *)&address, address_size) == 0);
    require(shutdown(squatter, SHUT_RD) == 0);
    assert_dead();
}

static unsigned count_ways_to_write(const char *name)
{
    struct mapping pages = find_mapping(getpid(), name);
    unsigned char *last = pages.start + pages.size - 1;
    char path[64];

    require(snprintf(path, sizeof path, "/proc/self/map_files/%lx-%lx", (unsigned long)pages.start,
                     (unsigned long)(last + 1)) > 0);
    int file = open(path, O_RDWR);
    require(file >= 0);
    return (mprotect(pages.start, pages.size, PROT_READ | PROT_WRITE) == 0) +
           (pwrite(open("/proc/self/mem", O_WRONLY), "", 1, (off_t)last) == 1) +
           (pwrite(file, "", 1, lseek(file, 0, SEEK_END) - 1) == 1) +
           (mmap(NULL, pages.size, PROT_WRITE, MAP_SHARED, file, 0) != MAP_FAILED);
}

TEST(no_program_can_write_a_ack)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_STATELESS));
    assert_ok(privcall_lock(vault));
    assert_int_equal(count_ways_to_write("privcall-channel"), 4);
    assert_int_equal(count_ways_to_write("privcall-acks"), 0);
}

static bool is_queued(struct pc_copy_request request)
{
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);

    require(sendto(sender, &request, sizeof request, 0, (struct sockaddr *)&address,
                   address_size) == sizeof request);
    return recv(requests, &request, sizeof request, MSG_DONTWAIT) >= 0;
}

TEST(a_strangers_request_never_reaches_a_pool)
{
    int helper_fds[PC_HELPER_FD_COUNT];
    pid_t caller;

    open_and_borrow_orders();
    IN_BACKGROUND (caller)
        (void)!probe_get(vault, NULL);
    struct pc_copy_request genuine = receive_order(helper_fds);
    assert_true(is_queued(genuine));
    for (size_t word = 0; word < PC_TOKEN_WORDS; word++) {
        struct pc_copy_request guess = genuine;
        guess.token[word] ^= 1;
        assert_false(is_queued(guess));
    }
    end_offspring();
}
