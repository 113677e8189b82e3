#include "backends/process/vault/workers.h"

#include "backends/process/vault/connection.h"
#include "backends/process/vault/crash.h"
#include "backends/process/vault/fd_socket.h"
#include "backends/process/vault/memory.h"
#include "backends/process/vault/sandbox.h"
#include "base/deadline.h"
#include "base/futex.h"
#include "cpu/cpu.h"
#include "vault/dispatch.h"
#include "vault/failure.h"
#include "vault/support.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#define SPINS_PER_CLOCK_READ 64
#define JOIN_TURN_NS         (10ULL * PC_NS_PER_MS)
#define JOIN_TRIES           500

enum activity {
    IDLE,
    IN_A_CALL,
    HELD,
    STOPPED,
};

struct worker {
    struct pc_call call; /* first, so that a call leads back to its worker */
    _Alignas(64) _Atomic uint32_t activity;
    uint32_t lane;
    uint32_t placement_serial;
    uint32_t spin_ns;
    uint32_t delay_cycles;
    pthread_t thread;
    void *stack;
};

static struct worker *workers[PC_MAX_LANES];

int pc_workers_take_files(struct pc_call *call, int *fds, size_t count)
{
    return pc_fd_socket_take(((struct worker *)call)->lane, fds, count);
}

static uint32_t at_most(const volatile uint32_t *setting, uint32_t limit)
{
    uint32_t value = *setting;

    return value < limit ? value : limit;
}

static void apply_placement(struct worker *worker)
{
    struct pc_placement *placement = &pc_channel->placements[worker->lane];
    uint32_t serial = atomic_load(&placement->serial);

    if (serial == worker->placement_serial)
        return;
    worker->placement_serial = serial;
    worker->spin_ns = at_most(&placement->spin_ns, PC_MAX_SPIN_NS);
    worker->delay_cycles = at_most(&placement->delay_cycles, PC_MAX_DELAY_CYCLES);
    /* A thread that cannot move must not spin on its caller's core. */
    if (!pc_sandbox_may_call(SYS_sched_setaffinity) ||
        syscall(SYS_sched_setaffinity, 0L, sizeof placement->cpus, placement->cpus) != 0)
        worker->spin_ns = 0;
}

static bool spin_for_request(const struct worker *worker, struct pc_slot *slot)
{
    pc_cpu_delay(worker->delay_cycles);
    for (uint64_t until = 0;;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
            if (atomic_load_explicit(&slot->state, memory_order_acquire) == PC_SLOT_REQUEST)
                return true;
            pc_cpu_pause();
        }
        uint64_t now = pc_now_ns();
        if (until == 0)
            until = now + worker->spin_ns;
        else if (now >= until)
            return false;
    }
}

/* A caller that the reply has woken may have sent its next request already. */
static bool yield_for_request(struct pc_slot *slot)
{
    if (atomic_load(&slot->state) != PC_SLOT_REQUEST)
        sched_yield();
    return atomic_load(&slot->state) == PC_SLOT_REQUEST;
}

static enum pc_slot_state state_between_calls(const struct worker *worker)
{
    const struct pc_placement *placement = &pc_channel->placements[worker->lane];

    if (worker->spin_ns != 0)
        return PC_SLOT_SPINNING;
    return atomic_load_explicit(&placement->yields, memory_order_relaxed) != 0 ? PC_SLOT_YIELDING
                                                                               : PC_SLOT_ASLEEP;
}

/* `state` is what this thread last stored. Any that the program makes up counts as
 * PC_SLOT_NOTIFIED. */
static void await_request(struct worker *worker, struct pc_slot *slot, uint32_t state)
{
    for (;;) {
        if (state != PC_SLOT_ASLEEP) {
            if (state == PC_SLOT_SPINNING ? spin_for_request(worker, slot)
                                          : yield_for_request(slot))
                return;
            atomic_compare_exchange_strong(&slot->state, &state, PC_SLOT_ASLEEP);
        }
        pc_futex_wait(&slot->state, PC_SLOT_ASLEEP, 0);
        state = atomic_load(&slot->state);
        if (state == PC_SLOT_ASLEEP)
            continue;
        apply_placement(worker);
        if (state == PC_SLOT_REQUEST)
            return;
        /* If a request has come meanwhile, the next round finds it at once. */
        uint32_t next = state_between_calls(worker);
        atomic_compare_exchange_strong(&slot->state, &state, next);
        state = next;
    }
}

/* A call can meet held workers while a copy is made for another process of the pool. */
static bool enter_call(struct worker *worker)
{
    for (;;) {
        uint32_t activity = IDLE;
        if (atomic_compare_exchange_strong(&worker->activity, &activity, IN_A_CALL))
            return true;
        if (activity == STOPPED)
            return false;
        sched_yield();
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct pc_slot *slot = &pc_channel->slots[worker->lane];
    void *window = pc_channel_window(pc_channel, pc_connection_window_extra(), worker->lane);

    pc_crash_use_stack((char *)worker->stack + PC_STACK_SIZE - PC_SIGNAL_STACK_SIZE);
    pc_failure_use_lane(&slot->frame, window);
    for (uint32_t state = PC_SLOT_ASLEEP;;) {
        await_request(worker, slot, state);
        if (!enter_call(worker))
            return NULL;
        pc_dispatch(&worker->call, &slot->frame, window);
        atomic_store_explicit(&worker->activity, IDLE, memory_order_release);
        state = state_between_calls(worker);
        pc_slot_reply(slot, state);
        pc_memory_lock_new_heap();
    }
}

static void destroy(struct worker *worker, bool wipe)
{
    pc_call_reset(&worker->call);
    if (worker->stack != NULL)
        pc_stack_destroy(worker->stack, wipe);
    workers[worker->lane] = NULL;
    free(worker);
}

int pc_workers_start(uint64_t lane)
{
    if (lane >= PC_MAX_LANES)
        return EINVAL;
    if (workers[lane] != NULL)
        return 0;
    struct worker *worker = aligned_alloc(_Alignof(struct worker), sizeof *worker);
    if (worker == NULL)
        return ENOMEM;
    *worker = (struct worker){.call.window_extra = pc_extra_of(pc_connection_window_extra(), lane),
                              .lane = (uint32_t)lane,
                              .stack = pc_stack_create()};
    int err = worker->stack != NULL
                  ? pc_start_thread(&worker->thread, worker->stack,
                                    PC_STACK_SIZE - PC_SIGNAL_STACK_SIZE, serve, worker)
                  : ENOMEM;
    if (err != 0) {
        destroy(worker, false);
        return err;
    }
    workers[lane] = worker;
    pc_connection_register_reply_futex(worker->lane);
    return 0;
}

static bool change_activity(struct worker *worker, uint32_t from, uint32_t to)
{
    return worker == NULL || atomic_compare_exchange_strong(&worker->activity, &from, to);
}

bool pc_workers_hold(uint32_t timeout_ms)
{
    uint64_t until = pc_now_ns() + (uint64_t)timeout_ms * PC_NS_PER_MS;

    for (size_t lane = 0; lane < PC_MAX_LANES; lane++) {
        while (!change_activity(workers[lane], IDLE, HELD)) {
            if (pc_now_ns() >= until) {
                pc_workers_release();
                return false;
            }
            sched_yield();
        }
    }
    return true;
}

void pc_workers_release(void)
{
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++)
        (void)change_activity(workers[lane], HELD, IDLE);
}

static void tell_to_stop(struct worker *worker)
{
    _Atomic uint32_t *state = &pc_channel->slots[worker->lane].state;

    atomic_store(&worker->activity, STOPPED);
    atomic_store(state, PC_SLOT_REQUEST);
    pc_futex_wake(state);
}

/* A late reply, or the program, can overwrite the request that wakes the thread. */
static void join(struct worker *worker)
{
    for (int tries = 0; tries < JOIN_TRIES; tries++) {
        struct timespec until = pc_timespec(pc_now_ns() + JOIN_TURN_NS);
        if (pthread_clockjoin_np(worker->thread, NULL, CLOCK_MONOTONIC, &until) == 0)
            return;
        tell_to_stop(worker);
    }
    _exit(1);
}

void pc_workers_stop(void)
{
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++)
        if (workers[lane] != NULL)
            tell_to_stop(workers[lane]);
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++) {
        if (workers[lane] == NULL)
            continue;
        join(workers[lane]);
        destroy(workers[lane], true);
    }
}

void pc_workers_forget(void)
{
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++)
        if (workers[lane] != NULL)
            destroy(workers[lane], false);
}
