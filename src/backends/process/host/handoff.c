#include "backends/process/host/handoff.h"

#include "backends/process/host/call_stats.h"
#include "backends/process/host/fd_socket.h"
#include "cpu/cpu.h"
#include "host/call.h"
#include "host/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#define SPINS_PER_CLOCK_READ 64
#define MOVE_WAIT_NS         300000U
#define SHORTEST_INTERVAL_NS 50000
#define LONGEST_INTERVAL_NS  20000000

/* A mere acquire could overtake the setting of FUTEX_WAITERS, and the wake-up would be lost. */
static inline bool is_answered(struct pc_slot *slot)
{
    return atomic_load(&slot->state) != PC_SLOT_REQUEST;
}

static int sleep_for_reply(struct pc_instance *helper, struct pc_slot *slot,
                           struct pc_deadline *deadline)
{
    while (!is_answered(slot)) {
        uint32_t reply_futex = atomic_fetch_or(&slot->reply_futex, FUTEX_WAITERS) | FUTEX_WAITERS;
        if (is_answered(slot))
            break;
        /* The kernel marks a dead helper's futexes one by one, and may not have reached the control
         * slot's, which is the one that the next call checks. */
        if ((reply_futex & FUTEX_OWNER_DIED) != 0)
            atomic_fetch_or(&helper->channel->slots[PC_CONTROL].reply_futex, FUTEX_OWNER_DIED);
        if (pc_helper_is_dead(helper))
            return pc_helper_fail_dead(helper);
        if (pc_deadline_passed(deadline))
            return pc_helper_time_out(helper, deadline->timeout_ms);
        if (!pc_watched_wait(&slot->reply_futex, reply_futex, deadline->at_ns))
            pc_helper_kill(helper);
    }
    atomic_fetch_and(&slot->reply_futex, ~(uint32_t)FUTEX_WAITERS);
    return 0;
}

static inline bool spin_briefly(struct pc_slot *slot)
{
    for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
        if (is_answered(slot))
            return true;
        pc_cpu_pause();
    }
    return false;
}

__attribute__((noinline)) static int wait_for_slow_spinner(struct pc_instance *helper,
                                                           struct pc_slot *slot,
                                                           struct pc_deadline *deadline)
{
    uint64_t start = pc_now_ns();
    int err = 0;

    while (!spin_briefly(slot)) {
        if (pc_now_ns() - start > PC_SPIN_NS) {
            err = sleep_for_reply(helper, slot, deadline);
            break;
        }
    }
    pc_call_stats_note_stall(start, pc_now_ns());
    return err;
}

/*
 * A caller that sleeps is woken on whichever core is idle, far from its data and from the thread
 * that serves it. Yielding lets that thread run here while the caller keeps its place. A second
 * yield rarely helps where the first did not, unless that thread is on its way here. If the caller
 * slept then, the two would chase each other from core to core.
 */
static bool yield_for_reply(struct pc_slot *slot)
{
    uint64_t wait_ns = pc_call_stats.awaits_move ? MOVE_WAIT_NS : 0;

    pc_call_stats.awaits_move = false;
    if (!pc_call_stats_may_yield())
        return false;
    uint64_t start = pc_now_ns();
    do
        sched_yield();
    while (wait_ns != 0 && !is_answered(slot) && pc_now_ns() - start < wait_ns);
    pc_call_stats_note_yield(start, pc_now_ns());
    return is_answered(slot);
}

__attribute__((noinline)) static int wake_and_wait(struct pc_instance *helper, struct pc_slot *slot,
                                                   uint32_t state, struct pc_deadline *deadline)
{
    if (state != PC_SLOT_YIELDING)
        pc_futex_wake(&slot->state);
    if (is_answered(slot) || yield_for_reply(slot))
        return 0;
    return sleep_for_reply(helper, slot, deadline);
}

__attribute__((noinline)) static int found_dead(struct pc_instance *helper)
{
    pc_helper_fail_dead(helper);
    return PC_DEAD_ALREADY;
}

int pc_handoff(struct pc_instance *helper, struct pc_lane *lane, struct pc_deadline *deadline)
{
    struct pc_slot *slot = pc_lane_slot(lane);

    if (pc_helper_is_dead(helper))
        return found_dead(helper);
    uint32_t state = atomic_exchange(&slot->state, PC_SLOT_REQUEST);
    if (state != PC_SLOT_SPINNING)
        return wake_and_wait(helper, slot, state, deadline);
    return spin_briefly(slot) ? 0 : wait_for_slow_spinner(helper, slot, deadline);
}

__attribute__((noinline)) static int finish_slowly(struct privcall_vault *vault, int64_t *result,
                                                   uint32_t index, struct pc_lane *lane)
{
    struct pc_deadline deadline = {.timeout_ms = vault->timeout_ms};
    struct pc_slot *slot = pc_lane_slot(lane);
    int err = 0;

    if (!is_answered(slot)) {
        pc_futex_wake(&slot->state); /* it may have gone to sleep just before the request */
        err = wait_for_slow_spinner(vault->instances.active, slot, &deadline);
    }
    return pc_call_finish(vault, result, index, lane, err);
}

int pc_handoff_integers(struct privcall_vault *vault, int64_t *result, uint32_t index,
                        const uint64_t *words, size_t word_count)
{
    struct pc_lane *lane = pc_call_try_last_lane(vault);

    if (!PC_LIKELY(lane != NULL))
        return pc_call(vault, result, index, words, word_count);
    struct pc_slot *slot = pc_lane_slot(lane);
    if (!PC_LIKELY(atomic_load(&slot->state) == PC_SLOT_SPINNING &&
                   (atomic_load(&slot->reply_futex) & FUTEX_OWNER_DIED) == 0 &&
                   !pc_call_stats.has_stalled)) {
        pc_lane_release(&vault->lanes, lane);
        return pc_call(vault, result, index, words, word_count);
    }

    pc_call_put_integers(&slot->frame, index, words, word_count);
    atomic_store_explicit(&slot->state, PC_SLOT_REQUEST, memory_order_release);
    pc_call_stats.spun_calls++;
    if (!PC_LIKELY(spin_briefly(slot) && slot->frame.status == PC_DONE))
        return finish_slowly(vault, result, index, lane);
    pc_call_take_result(vault, result, lane);
    return 0;
}

int pc_handoff_fds(struct pc_instance *helper, uint32_t slot, const int *fds, size_t count,
                   struct pc_deadline *deadline)
{
    const struct pc_fd_send send = {&helper->fd_socket,   helper, helper->channel->token,
                                    {&slot, sizeof slot}, fds,    count};
    int cancel_state;

    /* Now, since the socket may take the very number of a descriptor that is closed. */
    for (size_t i = 0; i < count; i++)
        if (fcntl(fds[i], F_GETFD) < 0)
            return pc_fail(EBADF, "descriptor %d is not an open file", fds[i]);

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int err = pc_fd_socket_send(&send, deadline);
    pthread_setcancelstate(cancel_state, NULL);
    if (err != 0 && pc_helper_is_dead(helper)) {
        pc_helper_fail_dead(helper);
        return PC_DEAD_ALREADY;
    }
    return err == -ETIMEDOUT ? pc_helper_time_out(helper, deadline->timeout_ms) : err;
}

/* The thread that has the slot may be waiting for a stopped helper, with no deadline. */
static int take_control(struct pc_instance *helper, struct pc_deadline *deadline)
{
    if (deadline->timeout_ms == 0)
        return -pthread_mutex_lock(&helper->control);
    for (long interval_ns = SHORTEST_INTERVAL_NS; pthread_mutex_trylock(&helper->control) != 0;
         interval_ns *= interval_ns < LONGEST_INTERVAL_NS ? 2 : 1) {
        if (pc_deadline_passed(deadline))
            return pc_helper_time_out(helper, deadline->timeout_ms);
        /* nanosleep() would be a cancellation point. */
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = interval_ns}, NULL);
    }
    return 0;
}

static int run_command(struct pc_instance *helper, struct pc_control_request *request,
                       struct pc_deadline *deadline)
{
    struct pc_slot *slot = &helper->channel->slots[PC_CONTROL];

    if (pc_helper_is_dead(helper))
        return found_dead(helper);
    /* An earlier command may have been given up before its answer. */
    int err = sleep_for_reply(helper, slot, deadline);
    if (err == 0 && request->fd_count != 0)
        err = pc_handoff_fds(helper, PC_CONTROL, request->fds, request->fd_count, deadline);
    if (err != 0)
        return err;
    slot->frame.request = request->command;
    slot->frame.arguments[0] = request->argument;
    atomic_store(&slot->state, PC_SLOT_REQUEST);
    pc_futex_wake(&slot->state);
    err = sleep_for_reply(helper, slot, deadline);
    request->outcome = (int)slot->frame.result;
    return err;
}

int pc_handoff_command(struct pc_instance *helper, struct pc_control_request *request,
                       struct pc_deadline deadline)
{
    int err = take_control(helper, &deadline);

    if (err == 0) {
        err = run_command(helper, request, &deadline);
        pthread_mutex_unlock(&helper->control);
    }
    return err;
}
