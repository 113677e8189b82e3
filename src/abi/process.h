/*
 * What a program and its helper share on the `process` back end. Built vaults depend on all of it.
 *
 * The program makes four descriptors for each helper, hands them over and keeps none:
 *
 *   mailbox   a datagram socket with an abstract name, through which later descriptors come.
 *             Its packet filter drops every message that lacks the channel's token.
 *   channel   a sealed memfd that holds struct pc_channel.
 *   lifeline  a memfd with a flock on it, held only by a mapping in the program. The helper ends
 *             when it gets the lock, which exit, exec and SIGKILL all release.
 *   report    a pipe for one struct pc_report.
 *
 * The first helper finds them at 0 to 3. A copy gets them through its source's mailbox.
 *
 * The copies of a stateless vault are a family, which shares two more:
 *
 *   orders    a socket like a mailbox, which every copy inherits. Whichever copy reads an order
 *             makes a new one. The name is taken for as long as any copy lives.
 *   receipts  a memfd with struct pc_receipts, which only the copies can write. Anyone may take
 *             the name once all are dead, so a program trusts a new copy only if it finds its
 *             order's random nonce there.
 */
#ifndef PC_ABI_PROCESS_H
#define PC_ABI_PROCESS_H

#include "abi/frame.h"

#include <stdatomic.h>

#define PC_PROCESS_VERSION 1
#define PC_HELPER_NAME     "privcall-vault"
#define PC_CONTROL         PC_MAX_LANES /* the slot of the helper's first thread */
#define PC_MAX_CPUS        1024
#define PC_MAX_SPIN_NS     1000000U
#define PC_MAX_REST_CYCLES 1000U
#define PC_TOKEN_WORDS     4

enum pc_tie {
    PC_TIE_MAILBOX,
    PC_TIE_CHANNEL,
    PC_TIE_LIFELINE,
    PC_TIE_REPORT,
    PC_TIE_COUNT,
};

/* A caller swaps in PC_SLOT_REQUEST, and wakes the thread if it was asleep. */
enum pc_slot_state {
    PC_SLOT_ASLEEP = 0,
    PC_SLOT_SPINNING = 1,
    PC_SLOT_REQUEST = 2,
    PC_SLOT_NUDGED = 3, /* a lane: take up the placement, and spin. Control: look for orders. */
};

/* A whole hand-off moves one cache line. Slots lie two apart, as CPUs fetch lines in pairs. */
struct pc_slot {
    _Alignas(128) _Atomic uint32_t state; /* the helper's thread sleeps on this */
    /*
     * The caller sleeps on this, after it sets FUTEX_WAITERS. It is a robust futex of the helper's
     * first thread, so the kernel sets FUTEX_OWNER_DIED and wakes the caller when the helper ends.
     */
    _Atomic uint32_t bell;
    struct pc_frame frame;
};

/* Where a lane's thread runs. The program decides; the thread reads this each time it wakes. */
struct pc_placement {
    _Alignas(64) _Atomic uint32_t serial;
    uint32_t spin_ns;     /* how long to wait awake after each reply */
    uint32_t rest_cycles; /* and how long before it first looks for the next request */
    uint32_t reserved;
    uint64_t cpus[PC_MAX_CPUS / 64];
};

/* Requests in the control slot. The reply's result is 0 or a negative errno. */
enum pc_command {
    PC_COMMAND_START_LANE = 1,   /* arguments[0] is the lane */
    PC_COMMAND_COPY = 2,         /* the copy's four descriptors are in the mailbox */
    PC_COMMAND_CLOSE = 3,        /* no reply: the helper ends */
    PC_COMMAND_FOUND_FAMILY = 4, /* the orders and the receipts are in the mailbox */
};

struct pc_channel {
    uint32_t version;
    uint32_t may_swap; /* read once, from the first channel */
    uint32_t token[PC_TOKEN_WORDS];
    _Atomic uint32_t crash_signal; /* 0 unless a signal ended the helper from within */
    _Atomic uint32_t has_exited;   /* vault code called exit() */
    uint32_t is_standby;           /* of a family: it needs no lane, and wipes itself when let go */
    struct pc_slot slots[PC_MAX_LANES + 1];
    struct pc_placement placements[PC_MAX_LANES];
    _Alignas(4096) unsigned char windows[PC_MAX_LANES][PC_WINDOW_SIZE];
};

/* A mailbox message. Its descriptors are for the next request in the slot. */
struct pc_letter {
    uint32_t token[PC_TOKEN_WORDS];
    uint32_t slot;
};

/* A message on a family's socket. Its descriptors are the new copy's four. */
struct pc_order {
    uint32_t token[PC_TOKEN_WORDS];
    uint64_t nonce;
};

/* Every copy looks for orders at least this often. */
#define PC_FAMILY_LOOK_MS 1000

/* An order's receipt stands at its nonce modulo this. */
#define PC_RECEIPT_COUNT 4096

struct pc_receipt {
    _Atomic uint64_t nonce;
    _Atomic uint64_t error; /* the errno of a fork that failed, or 0 */
};

#define PC_MAX_SPARES 8

/* A spare is a copy whose process has ended. It takes the next order itself, which saves a fork. */
struct pc_receipts {
    struct pc_receipt of_order[PC_RECEIPT_COUNT];
    _Atomic uint64_t spare_until_ns[PC_MAX_SPARES]; /* on CLOCK_MONOTONIC */
};

enum pc_start_step {
    PC_START_READY = 1,
    PC_START_FORK = 2,
    PC_START_EXEC = 3,
    PC_START_PRIVILEGES = 4,
    PC_START_FILTER = 5,
    PC_START_CHANNEL = 6,
    PC_START_LIFELINE = 7,
    PC_START_LOCK = 8,
    PC_START_THREAD = 9,
};

struct pc_report {
    uint32_t step;   /* PC_START_READY, or the step that failed */
    int32_t error;   /* a positive errno */
    uint64_t detail; /* when ready, the helper's process id; for PC_START_LOCK, its limit */
};

_Static_assert(sizeof(struct pc_slot) == 128 && offsetof(struct pc_slot, frame) == 8,
               "the state, the bell and the frame fill one cache line");

#endif
