/*
 * A program that sends a request wakes the standbys, but cannot wake the copies of other processes.
 * So those poll, and requests are still served when the standbys are lost. A new copy polls often
 * at first, so that it does not outlast a short-lived process by much.
 */
#include "backends/process/vault/pool.h"

#include "backends/process/vault/connection.h"
#include "backends/process/vault/fd_socket.h"
#include "base/deadline.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_NS (10ULL * PC_NS_PER_MS)
#define LONGEST_INTERVAL_NS  ((uint64_t)PC_POOL_POLL_MS * PC_NS_PER_MS)

/* How long a standby leaves a request to the idle copies. */
#define IDLE_COPIES_TURN_NS (3ULL * PC_NS_PER_MS)

static int requests = -1;
static struct pc_pool_page *page;
static uint64_t next_poll_ns;
static uint64_t interval_ns;

int pc_pool_create(void)
{
    int fds[2];

    if (pc_fd_socket_take(PC_CONTROL, fds, 2) != 0)
        return EPROTO;
    errno = EEXIST;
    void *pages = requests < 0 ? pc_connection_map_shared(fds[1], sizeof *page) : MAP_FAILED;
    int err = pages == MAP_FAILED ? errno : 0;
    close(fds[1]);
    if (err != 0) {
        close(fds[0]);
        return err;
    }
    requests = fds[0];
    page = pages;
    pc_pool_schedule_poll_soon();
    return 0;
}

bool pc_pool_exists(void)
{
    return requests >= 0;
}

uint64_t pc_pool_next_poll_ns(void)
{
    return pc_pool_exists() ? next_poll_ns : 0;
}

bool pc_pool_is_time_to_poll(void)
{
    return pc_pool_exists() && pc_now_ns() >= next_poll_ns;
}

void pc_pool_schedule_poll_now(void)
{
    uint64_t now = pc_now_ns();

    next_poll_ns = now;
    for (size_t i = 0; pc_pool_exists() && i < PC_MAX_IDLE_COPIES; i++)
        if (atomic_load(&page->idle_until_ns[i]) > now)
            next_poll_ns = now + IDLE_COPIES_TURN_NS;
}

void pc_pool_schedule_poll_soon(void)
{
    interval_ns = SHORTEST_INTERVAL_NS;
    next_poll_ns = pc_now_ns() + interval_ns;
}

bool pc_pool_has_request(void)
{
    if (poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, 0) > 0) {
        interval_ns = SHORTEST_INTERVAL_NS;
        return true;
    }
    next_poll_ns = pc_now_ns() + interval_ns;
    interval_ns = interval_ns < LONGEST_INTERVAL_NS / 2 ? 2 * interval_ns : LONGEST_INTERVAL_NS;
    return false;
}

struct pc_ack *pc_pool_take_request(int helper_fds[PC_HELPER_FD_COUNT])
{
    struct pc_received_fds received;
    struct pc_copy_request request;

    if (!pc_receive_fds(requests, &request, sizeof request, &received) ||
        received.count != PC_HELPER_FD_COUNT) {
        pc_close_received_fds(&received);
        return NULL;
    }
    memcpy(helper_fds, received.fds, PC_HELPER_FD_COUNT * sizeof *helper_fds);
    struct pc_ack *ack = &page->of_request[request.nonce % PC_ACK_COUNT];
    atomic_store(&ack->error, 0);
    atomic_store(&ack->nonce, request.nonce);
    return ack;
}

/* The number of idle copies is limited. A place expires by itself, since its holder can be killed.
 */
static _Atomic uint64_t *take_idle_place(uint64_t now, uint64_t until)
{
    for (size_t i = 0; i < PC_MAX_IDLE_COPIES; i++) {
        _Atomic uint64_t *place = &page->idle_until_ns[i];
        uint64_t taken_until = atomic_load(place);
        if (taken_until <= now && atomic_compare_exchange_strong(place, &taken_until, until))
            return place;
    }
    return NULL;
}

bool pc_pool_await_request(int helper_fds[PC_HELPER_FD_COUNT])
{
    uint64_t now = pc_now_ns();
    uint64_t until = now + LONGEST_INTERVAL_NS;
    _Atomic uint64_t *place = take_idle_place(now, until);

    for (; place != NULL && now < until; now = pc_now_ns()) {
        int left_ms = (int)((until - now) / PC_NS_PER_MS) + 1;
        if (poll(&(struct pollfd){.fd = requests, .events = POLLIN}, 1, left_ms) > 0 &&
            pc_pool_take_request(helper_fds) != NULL) {
            atomic_compare_exchange_strong(place, &until, 0);
            return true;
        }
    }
    return false;
}
