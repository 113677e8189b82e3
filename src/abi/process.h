/*
 * What a program and its helper share on the `process` back end. Built vaults depend on all of it.
 *
 * The helper is the process in which one copy of a vault runs. The program makes four descriptors
 * for each helper, hands them over and keeps none open:
 *
 *   socket          A datagram socket with an abstract name, through which the program can send
 *                   more descriptors later. Its packet filter drops every message that does not
 *                   start with the random token in the channel.
 *   channel         A sealed memfd that both sides map. It holds struct pc_channel.
 *   liveness lock   A memfd with a flock on it, which only a mapping in the program holds. Exit,
 *                   exec and SIGKILL all release it. The helper ends when it can take that lock.
 *   report          A pipe, on which the helper writes one struct pc_report when it has started.
 *
 * The first helper finds them at 0 to 3. A copy is a fork of another helper, and gets them through
 * that helper's socket, or the pool's.
 *
 * The copies of a stateless vault, in all of a program's processes, are a pool. Any of them makes a
 * new copy for a process that needs one. They inherit two more descriptors for that:
 *
 *   requests        A socket with a token, as above. Whichever copy reads a request serves it.
 *   acks            A memfd with struct pc_pool_page, which only the copies can write.
 *
 * Once all the copies are dead, anyone can bind that socket's name. So a program trusts a new copy
 * only if it finds its request's random nonce among the acks.
 */
#pragma once

#include "abi/frame.h"

#include <stdatomic.h>
#include <stdbool.h>

#define PC_PROCESS_VERSION  1
#define PC_HELPER_NAME      "privcall-vault"
#define PC_CONTROL          PC_MAX_LANES /* the slot of the control thread, the helper's first */
#define PC_MAX_CPUS         1024
#define PC_MAX_SPIN_NS      1000000U
#define PC_MAX_DELAY_CYCLES 1000U
#define PC_TOKEN_WORDS      4
#define PC_NOBODY           65534 /* the user and the group that root's helper becomes */

enum pc_helper_fd {
    PC_HELPER_FD_SOCKET,
    PC_HELPER_FD_CHANNEL,
    PC_HELPER_FD_LIVENESS_LOCK,
    PC_HELPER_FD_REPORT,
    PC_HELPER_FD_COUNT,
};

/*
 * A slot is where one of the helper's threads takes requests. A caller swaps in PC_SLOT_REQUEST,
 * and wakes the thread if it was asleep. The thread replies by storing the state in which it will
 * wait: asleep, spinning or yielding.
 */
enum pc_slot_state {
    PC_SLOT_ASLEEP = 0,
    PC_SLOT_SPINNING = 1,
    PC_SLOT_REQUEST = 2,
    /* There is no request. A lane's thread reads its placement, the control thread polls the pool.
     */
    PC_SLOT_NOTIFIED = 3,
    PC_SLOT_YIELDING = 4, /* it sleeps only if no request has come when it next gets the core */
};

/* A whole hand-off moves one cache line. Slots lie two apart, as CPUs fetch lines in pairs. */
struct pc_slot {
    _Alignas(128) _Atomic uint32_t state; /* the helper's thread sleeps on this */
    /*
     * The caller sleeps on this, after it sets FUTEX_WAITERS. It is a robust futex of the helper's
     * first thread, so the kernel sets FUTEX_OWNER_DIED and wakes the caller when the helper ends.
     */
    _Atomic uint32_t reply_futex;
    struct pc_frame frame;
};

/* Where a lane's thread runs. The program decides; the thread reads this each time it wakes. */
struct pc_placement {
    _Alignas(64) _Atomic uint32_t serial;
    uint32_t spin_ns;        /* how long to wait awake after each reply */
    uint32_t delay_cycles;   /* and how long before it first looks for the next request */
    _Atomic uint32_t yields; /* once after the reply. Read for each call; older vaults ignore it. */
    uint64_t cpus[PC_MAX_CPUS / 64];
};

/* Requests in the control slot. The reply's result is 0 or a negative errno. */
enum pc_command {
    PC_COMMAND_START_LANE = 1,  /* arguments[0] is the lane */
    PC_COMMAND_COPY = 2,        /* the copy's four descriptors are in the socket */
    PC_COMMAND_CLOSE = 3,       /* no reply: the helper ends */
    PC_COMMAND_CREATE_POOL = 4, /* the pool's two descriptors are in the socket */
};

/*
 * The control slot's result while a new helper first returns from a signal handler. The program's
 * filters may forbid that, and the helper could not report it.
 */
#define PC_TRYING_SIGRETURN 1

/* A set of system calls, with one bit for each number. */
struct pc_call_set {
    uint64_t words[8];
};

static inline bool pc_call_set_has(const struct pc_call_set *set, int number)
{
    return (set->words[number / 64] >> number % 64 & 1) != 0;
}

static inline void pc_call_set_add(struct pc_call_set *set, int number)
{
    set->words[number / 64] |= 1ULL << number % 64;
}

struct pc_channel {
    uint32_t version;
    uint32_t may_swap; /* read once, from the first channel */
    uint32_t token[PC_TOKEN_WORDS];
    _Atomic uint32_t crash_signal; /* 0 unless a signal ended the helper from within */
    _Atomic uint32_t has_exited;   /* vault code called exit() */
    uint32_t is_standby;           /* a pool's standby, which starts no lane */
    /* The program's own filters would kill the helper for these. Read from the first channel. */
    struct pc_call_set fatal_calls;
    struct pc_slot slots[PC_MAX_LANES + 1];
    struct pc_placement placements[PC_MAX_LANES];
    _Alignas(4096) unsigned char windows[PC_MAX_LANES][PC_WINDOW_SIZE];
};

/*
 * If any of a vault's routines takes public bytes, the first windows are longer by this, and the
 * channel runs on past its struct. A page costs nothing until a call uses it, and then stays. But
 * `mlockall` and limits count every page, and so the other windows stay short.
 */
#define PC_PROCESS_WINDOW_EXTRA (2U << 20)
#define PC_PROCESS_LONG_WINDOWS 8

static inline size_t pc_extra_before(size_t window_extra, size_t lane)
{
    return (lane < PC_PROCESS_LONG_WINDOWS ? lane : PC_PROCESS_LONG_WINDOWS) * window_extra;
}

static inline size_t pc_extra_of(size_t window_extra, size_t lane)
{
    return lane < PC_PROCESS_LONG_WINDOWS ? window_extra : 0;
}

static inline size_t pc_channel_size(size_t window_extra)
{
    return sizeof(struct pc_channel) + pc_extra_before(window_extra, PC_MAX_LANES);
}

static inline unsigned char *pc_channel_window(struct pc_channel *channel, size_t window_extra,
                                               size_t lane)
{
    return (unsigned char *)channel + offsetof(struct pc_channel, windows) + lane * PC_WINDOW_SIZE +
           pc_extra_before(window_extra, lane);
}

/* A message on a helper's socket. Its descriptors are for the next request in the slot. */
struct pc_fd_message {
    uint32_t token[PC_TOKEN_WORDS];
    uint32_t slot;
};

/* A message on a pool's socket. Its descriptors are the new copy's four. */
struct pc_copy_request {
    uint32_t token[PC_TOKEN_WORDS];
    uint64_t nonce;
};

/* Every copy polls for requests at least this often. */
#define PC_POOL_POLL_MS 1000

/* A request's acknowledgement is at the index of its nonce modulo this. */
#define PC_ACK_COUNT 4096

struct pc_ack {
    _Atomic uint64_t nonce;
    _Atomic uint64_t error; /* the errno of a fork that failed, or 0 */
};

#define PC_MAX_IDLE_COPIES 8

/* A copy that has outlived the process that it served may stay idle for a while. It then serves the
 * next request itself, which saves a fork. */
struct pc_pool_page {
    struct pc_ack of_request[PC_ACK_COUNT];
    _Atomic uint64_t idle_until_ns[PC_MAX_IDLE_COPIES]; /* on CLOCK_MONOTONIC */
};

enum pc_start_step {
    PC_START_READY = 1,
    PC_START_FORK = 2,
    PC_START_EXEC = 3,
    PC_START_PRIVILEGES = 4,
    PC_START_FILTER = 5,
    PC_START_CHANNEL = 6,
    PC_START_LIVENESS_LOCK = 7,
    PC_START_MLOCK = 8,
    PC_START_THREAD = 9,
};

struct pc_report {
    uint32_t step;   /* PC_START_READY, or the step that failed */
    int32_t error;   /* a positive errno */
    uint64_t detail; /* when ready, the helper's process id; for PC_START_MLOCK, its limit */
};

_Static_assert(offsetof(struct pc_channel, slots) == 128, "new fields take the padding");
_Static_assert(sizeof(struct pc_slot) == 128 && offsetof(struct pc_slot, frame) == 8,
               "the state, the futex and a request fill one cache line");
