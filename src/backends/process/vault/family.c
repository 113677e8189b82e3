/*
 * A program wakes the standbys for its order, and cannot wake the copies of other processes. Those
 * look now and then, so that orders are still met when the standbys are lost. A new copy looks
 * often at first, so that it does not outlast a short-lived process by much.
 */
#include "backends/process/vault/family.h"

#include "backends/process/vault/mailbox.h"
#include "backends/process/vault/ties.h"
#include "host/deadline.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHORTEST_REST_NS (10ULL * PC_NS_PER_MS)
#define LONGEST_REST_NS  ((uint64_t)PC_FAMILY_LOOK_MS * PC_NS_PER_MS)

static int orders = -1;
static struct pc_receipt *receipts;
static uint64_t next_look_ns;
static uint64_t rest_ns;

int pc_family_found(void)
{
    int fds[2];

    if (pc_mailbox_take(PC_CONTROL, fds, 2) != 0)
        return EPROTO;
    errno = EEXIST;
    void *pages =
        orders < 0 ? pc_ties_map_shared(fds[1], PC_RECEIPT_COUNT * sizeof *receipts) : MAP_FAILED;
    int err = pages == MAP_FAILED ? errno : 0;
    close(fds[1]);
    if (err != 0) {
        close(fds[0]);
        return err;
    }
    orders = fds[0];
    receipts = pages;
    pc_family_look_soon();
    return 0;
}

bool pc_family_exists(void)
{
    return orders >= 0;
}

uint64_t pc_family_next_look_ns(void)
{
    return pc_family_exists() ? next_look_ns : 0;
}

bool pc_family_is_time_to_look(void)
{
    return pc_family_exists() && pc_now_ns() >= next_look_ns;
}

void pc_family_look_at_once(void)
{
    next_look_ns = pc_now_ns();
}

void pc_family_look_soon(void)
{
    rest_ns = SHORTEST_REST_NS;
    next_look_ns = pc_now_ns() + rest_ns;
}

bool pc_family_has_order(void)
{
    if (poll(&(struct pollfd){.fd = orders, .events = POLLIN}, 1, 0) > 0) {
        rest_ns = SHORTEST_REST_NS;
        return true;
    }
    next_look_ns = pc_now_ns() + rest_ns;
    rest_ns = rest_ns < LONGEST_REST_NS / 2 ? 2 * rest_ns : LONGEST_REST_NS;
    return false;
}

struct pc_receipt *pc_family_take_order(int ties[PC_TIE_COUNT])
{
    struct pc_delivery delivery;
    struct pc_order order;

    if (!pc_delivery_receive(orders, &order, sizeof order, &delivery) ||
        delivery.count != PC_TIE_COUNT) {
        pc_delivery_discard(&delivery);
        return NULL;
    }
    memcpy(ties, delivery.fds, PC_TIE_COUNT * sizeof *ties);
    struct pc_receipt *receipt = &receipts[order.nonce % PC_RECEIPT_COUNT];
    atomic_store(&receipt->error, 0);
    atomic_store(&receipt->nonce, order.nonce);
    return receipt;
}
