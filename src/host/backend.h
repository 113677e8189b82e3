/*
 * What a back end does for the library. Each function that returns int gives 0, or a negative
 * errno through pc_fail(). Those that run around a fork must not use malloc, whose own fork
 * handlers may hold its locks.
 */
#pragma once

#include "base/deadline.h"
#include "host/lanes.h"

#include <stdbool.h>
#include <stddef.h>

/* One running copy of a vault. Each back end has its own struct behind this pointer. */
struct pc_instance;

struct pc_launch {
    const char *name;    /* the vault's */
    const void *program; /* the ELF file of the back end's flavour */
    size_t program_size;
    bool may_swap; /* the machine has no swap, or the user accepts it */
    bool accepts_code_gaps;
    bool takes_public_bytes; /* any of its routines */
    uint32_t timeout_ms;
};

/* From exchange(): the vault was dead before it saw the request, which is safe to send again. */
#define PC_DEAD_ALREADY 1

/* Which side of a fork lets go of an instance that belongs to the other side. */
enum pc_fork_side {
    PC_IN_PARENT, /* a copy that was made for the child */
    PC_IN_CHILD,  /* an instance of the parent's */
};

struct privcall_image;
struct privcall_vault;
/* Neither takes a NULL `result`. */
typedef int pc_invoke_function(struct privcall_vault *vault, int64_t *result, uint32_t number,
                               const uint64_t *words, size_t word_count,
                               const struct privcall_image *image);
typedef int pc_call_function(struct privcall_vault *vault, int64_t *result, uint32_t index,
                             const uint64_t *words, size_t word_count);

/*
 * A pool is the copies of one stateless vault in all of a program's processes. Any copy makes a
 * further one on request, so a fork copies nothing. Children share their parent's standbys.
 */
struct pc_pool;

#define PC_POOL_STANDBYS 2

/* Those that need a living copy give -EOWNERDEAD only if none can be reached. */
struct pc_pool_backend {
    int (*create)(struct pc_instance *locked, struct pc_pool **pool);
    int (*copy)(struct pc_pool *pool, struct pc_instance **copy);
    unsigned (*count_standbys)(const struct pc_pool *pool); /* that live */
    /* Sees that `count` standbys live, and is cheap if they do. `active` may be NULL. */
    int (*keep_standbys)(struct pc_pool *pool, struct pc_instance *active, unsigned count);
    void (*inherit)(struct pc_pool *pool); /* in a child */
    void (*leave)(struct pc_pool *pool);
};

struct pc_backend {
    const char *name;
    uint32_t flavour;     /* enum pc_flavour_kind */
    uint32_t window_size; /* of that flavour */

    /* Whether this machine can run the back end; if not, the cause and what to do. */
    int (*probe)(void);
    int (*open)(const struct pc_launch *launch, struct pc_instance **instance);

    /*
     * Makes `instance` the one that calls go to, while no lane is held: sets up at least lane 0,
     * and keeps *usable at the number of lanes that are set up. `lanes` starts zeroed in a child.
     */
    int (*activate)(struct pc_instance *instance, struct pc_lanes *lanes, _Atomic uint32_t *usable);

    /*
     * Optional. Before each call, the back end may trade the lane that the thread holds for a
     * better one, or make it ready on first use. If it cannot, it lowers *usable, releases the lane
     * and returns NULL, and the thread waits for another.
     */
    struct pc_lane *(*choose_lane)(struct pc_instance *instance, struct pc_lane *held);

    /* Gives the vault these descriptors for the next call on the lane. Results as exchange(). */
    int (*attach_files)(struct pc_instance *instance, struct pc_lane *lane, const int *fds,
                        size_t count, struct pc_deadline *deadline);

    /*
     * Runs one step of the dispatcher on the lane's frame. Gives 0, PC_DEAD_ALREADY, -EOWNERDEAD,
     * -ETIMEDOUT after it has ended the vault, or -ENOMEM for a lane that it could not make. All
     * but 0 come with a message.
     */
    int (*exchange)(struct pc_instance *instance, struct pc_lane *lane,
                    struct pc_deadline *deadline);

    /*
     * Optional. The whole of a valid call that has only integer arguments, for a back end so fast
     * that the general way would double its cost. See host/call.h, whose pc_call() it falls back
     * on.
     */
    pc_call_function *call_integers;

    /*
     * Optional, and quicker still: stands in for privcall_invoke() on a vault with no time-out, and
     * falls back on pc_invoke().
     */
    pc_invoke_function *(*find_invoke)(void);

    /*
     * Copies a vault with no call in flight, as fork does, with its pthread_atfork handlers. The
     * source need not be active, and the copy is not. A copy `for_child` must reach the child of
     * the fork that follows at once; no other instance may be of use to any child.
     */
    int (*copy)(struct pc_instance *source, bool for_child, struct pc_instance **copy);

    /* Optional, and cheap: whether something outside the library has ended this copy. */
    bool (*is_dead)(const struct pc_instance *instance);

    /* Optional: gives -ETIMEDOUT for a vault with no time-out that someone has stopped. */
    int (*ping)(struct pc_instance *instance);

    /* In the child: takes over a copy that was made for it. */
    int (*adopt)(struct pc_instance *copy);

    /* After a fork: frees this side's traces of the other side's instance, which lives on. */
    void (*disown)(struct pc_instance *instance, enum pc_fork_side side);

    /* Runs the atexit handlers of a vault that lives, wipes it and frees it. Never hangs. */
    void (*close)(struct pc_instance *instance);

    /* Optional. Without it, a stateless vault is copied at each fork like any other. */
    const struct pc_pool_backend *pool;
};

extern const struct pc_backend pc_process_backend;
/* These are what the modules export. */
extern const struct pc_backend pc_ring_backend;
extern const struct pc_backend pc_pkey_backend;
