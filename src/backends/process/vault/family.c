/*
 * A program wakes the standbys for its order, and cannot wake the copies of other processes. Those
 * look now and then, so that orders are still met when the standbys are lost. A new copy looks
 * often at first, so that it does not outlast a short-lived process by much.
 */
#include "backends/process/vault/family.h"

#include "backends/process/vault/mailbox.h"
#include "backends/process/vault/ties.h"
#include "base/deadline.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHORTEST_REST_NS (10ULL * PC_NS_PER_MS)
#define LONGEST_REST_NS  ((uint64_t)PC_FAMILY_LOOK_MS * PC_NS_PER_MS)

/* How long a standby leaves an order to the spares. */
#define SPARES_TURN_NS (3ULL * PC_NS_PER_MS)

static int orders = -1;
static struct pc_receipts *receipts;
static uint64_t next_look_ns;
static uint64_t rest_ns;

int pc_family_found(void)
{
    int fds[2];

    if (pc_mailbox_take(PC_CONTROL, fds, 2) != 0)
        return EPROTO;
    errno = EEXIST;
    void *pages = orders < 0 ? pc_ties_map_shared(fds[1], sizeof *receipts) : MAP_FAILED;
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
    uint64_t now = pc_now_ns();

    next_look_ns = now;
    for (size_t i = 0; pc_family_exists() && i < PC_MAX_SPARES; i++)
        if (atomic_load(&receipts->spare_until_ns[i]) > now)
            next_look_ns = now + SPARES_TURN_NS;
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
    struct pc_receipt *receipt = &receipts->of_order[order.nonce % PC_RECEIPT_COUNT];
    atomic_store(&receipt->error, 0);
    atomic_store(&receipt->nonce, order.nonce);
    return receipt;
}

/* A place lapses by itself, since a spare can be killed. */
static _Atomic uint64_t *take_spares_place(uint64_t now, uint64_t until)
{
    for (size_t i = 0; i < PC_MAX_SPARES; i++) {
        _Atomic uint64_t *place = &receipts->spare_until_ns[i];
        uint64_t taken_until = atomic_load(place);
        if (taken_until <= now && atomic_compare_exchange_strong(place, &taken_until, until))
            return place;
    }
    return NULL;
}

bool pc_family_await_order(int ties[PC_TIE_COUNT])
{
    uint64_t now = pc_now_ns();
    uint64_t until = now + LONGEST_REST_NS;
    _Atomic uint64_t *place = take_spares_place(now, until);

    for (; place != NULL && now < until; now = pc_now_ns()) {
        int left_ms = (int)((until - now) / PC_NS_PER_MS) + 1;
        if (poll(&(struct pollfd){.fd = orders, .events = POLLIN}, 1, left_ms) > 0 &&
            pc_family_take_order(ties) != NULL) {
            atomic_compare_exchange_strong(place, &until, 0);
            return true;
        }
    }
    return false;
}
