/* The program's record of one helper process. */
#pragma once

#include "abi/process.h"
#include "backends/process/host/filter_trial.h"
#include "base/error.h"
#include "base/futex.h"
#include "host/backend.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Where no time-out is set, how long a fork or a close waits for a helper that may be stopped. */
#define PC_COMMAND_TIMEOUT_MS 5000

/* Where a lane's thread runs, if it is not pinned to the CPU of that number. */
enum pc_place {
    PC_PLACE_NO_THREAD = -1,
    PC_PLACE_UNSET = -2,
    PC_PLACE_ANYWHERE = -3,  /* wherever its caller may run */
    PC_PLACE_OTHER_CPU = -4, /* spinning, on any of its caller's CPUs but the current one */
};

/* The name of a socket through which descriptors reach a helper. */
struct pc_fd_socket {
    struct sockaddr_un name;
    socklen_t name_size;
    uint64_t network_namespace; /* in which it has that name */
};

struct pc_instance {
    struct pc_channel *channel;
    uint32_t window_extra;
    _Atomic(void *) liveness_lock; /* the mapping that holds the flock; NULL once released */
    atomic_bool has_timed_out;
    uint32_t timeout_ms;
    struct pc_forbidden_calls forbidden; /* to the thread that opened the vault */
    bool prefers_one_thread; /* a single-threaded caller re-pins one worker, and starts no more */

    struct pc_lanes *lanes;
    _Atomic uint32_t *usable_lanes;
    _Atomic uint32_t lanes_seen;          /* no lane from this one on has a thread */
    _Atomic uint64_t grow_again_ns;       /* when to try for more threads, after a refusal */
    _Atomic int16_t places[PC_MAX_LANES]; /* written only by the lane's holder */

    pthread_mutex_t control; /* for the control slot */
    struct pc_fd_socket fd_socket;

    pid_t pid;    /* 0 where this process is in another pid namespace */
    pid_t keeper; /* the child to reap, or 0 */
};

static inline uint32_t pc_lane_index(const struct pc_instance *helper, const struct pc_lane *lane)
{
    return (uint32_t)(lane - helper->lanes->lane);
}

/* A frame lies inside its slot. */
static inline struct pc_slot *pc_lane_slot(const struct pc_lane *lane)
{
    return (struct pc_slot *)((char *)lane->frame - offsetof(struct pc_slot, frame));
}

/* The deadline for anything but a call. */
static inline struct pc_deadline pc_command_deadline(const struct pc_instance *helper)
{
    return (struct pc_deadline){.timeout_ms = helper->timeout_ms != 0 ? helper->timeout_ms
                                                                      : PC_COMMAND_TIMEOUT_MS};
}

static inline bool pc_helper_is_dead(const struct pc_instance *helper)
{
    return (atomic_load(&helper->channel->slots[PC_CONTROL].reply_futex) & FUTEX_OWNER_DIED) != 0;
}

/* Records how the helper ended, and gives -EOWNERDEAD. */
int pc_helper_fail_dead(const struct pc_instance *helper);

/* Gives -ETIMEDOUT for a helper that has not answered, and ends it if it has a time-out. */
int pc_helper_time_out(struct pc_instance *helper, uint32_t timeout_ms);

/* Ends the helper at once, without a wipe. */
void pc_helper_kill(struct pc_instance *helper);
