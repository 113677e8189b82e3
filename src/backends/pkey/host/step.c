/* Runs a step of the vault on the calling thread, and takes over where the fast path leaves off. */
#include "backends/pkey/host/host.h"

#include "abi/image_reader.h"
#include "host/call.h"

#include <string.h>
#include <sys/resource.h>

_Static_assert(sizeof(struct pc_lane) == 1U << PC_LANE_SHIFT &&
                   offsetof(struct privcall_vault, lanes.lane) >= PC_FIRST_LANE << PC_LANE_SHIFT &&
                   PC_FIRST_LANE + PC_MAX_LANES == PC_LANE_END &&
                   PC_PKEY_WINDOW_AT + PC_WINDOW_SIZE_64_BIT == PC_LANE_SIZE &&
                   PC_STEP_INDEX == PC_IMAGE_MAX_ROUTINES,
               "layout.h must follow these");

#define TIMER_REPEAT_NS (10L * PC_NS_PER_MS)

/*
 * A thread's first call must take the general path, which prepares the thread. So this starts as a
 * lane that always looks taken: its `holder` would be the vault's `image`, which is never NULL.
 */
_Thread_local uint32_t pc_fast_lane = offsetof(struct privcall_vault, image) - PC_HOLDERS_AT;

/* The call gate ends by releasing its lane. The general path keeps the lane, and so passes this. */
static struct privcall_vault dummy_vault;

/* A routine runs on the caller's own thread, so only a signal can get the thread back. */
static long start_timer(struct pc_deadline *deadline)
{
    struct itimerspec times = {{0, TIMER_REPEAT_NS}, pc_timespec(pc_deadline_ns(deadline))};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PC_INTERNAL_SIGNAL};
    int timer = 0;

    event.sigev_value.sival_ptr = pc_pointer_to(PC_INTERNAL_SIGNAL_VALUE);
    event._sigev_un._tid = (pid_t)PC_SYSCALL(SYS_gettid);
    long err = PC_SYSCALL(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    if (err != 0)
        return pc_fail(ENOMEM, "pkey: no timer for the time-out; check the limit on pending "
                               "signals (ulimit -i)");
    PC_SYSCALL(SYS_timer_settime, timer, TIMER_ABSTIME, &times, NULL);
    return timer;
}

int pc_pkey_fail_dead(uint32_t cause)
{
    if (cause == PC_CAUSE_STOPPED)
        return pc_fail(EOWNERDEAD, "the vault was ended, as after a time-out");
    if (cause >= PC_CAUSE_EXITED)
        return pc_fail(EOWNERDEAD, "the vault exited with status %u", cause - PC_CAUSE_EXITED);
    if (sigabbrev_np((int)cause) != NULL)
        return pc_fail(EOWNERDEAD, "the vault died of SIG%s", sigabbrev_np((int)cause));
    return pc_fail(EOWNERDEAD, "the vault is dead");
}

size_t pc_pkey_lock_limit(void)
{
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

int pc_pkey_fail_for_guard(long err)
{
    if (err == -EBUSY)
        return pc_fail(EBUSY, "pkey: this process has a vault already, or a call is still in it");
    if (err == -EAGAIN)
        return pc_fail(ENOMEM,
                       "pkey: this machine has swap, and the vault does not fit in the "
                       "locked-memory limit of %zu KiB; raise RLIMIT_MEMLOCK (ulimit -l), or set "
                       "PRIVCALL_ACCEPT=swap",
                       pc_pkey_lock_limit() / 1024);
    return pc_fail_errno((int)-err, "pkey: the guard cannot set up the vault's memory");
}

/*
 * Reads why the gate has returned, and unblocks signals. A signal that interrupted the vault is
 * raised again, so that its handler runs here, on the program's stack.
 */
static enum pc_step_outcome take_outcome(uint32_t lane)
{
    struct pc_step_info *info = pc_pkey_step_info(lane);
    enum pc_step_outcome outcome = info->outcome;

    if (outcome == PC_STEP_DONE)
        return outcome;
    info->outcome = PC_STEP_DONE;
    if (outcome == PC_STEP_SIGNALLED && !pc_is_internal_signal(&info->signal))
        pc_signals_send_again(&info->signal);
    pc_set_signal_mask(info->mask & ~PC_FAULT_SIGNALS);
    return outcome;
}

static enum pc_step_outcome enter(uint32_t lane, int64_t *value)
{
    pc_gate_enter(&dummy_vault, value, PC_STEP_INDEX, lane << PC_LANE_SHIFT,
                  pc_arena_start + pc_guard_header()->call_gate);
    return take_outcome(lane);
}

/* Enters again after each signal, until the step is over. Past the deadline, it ends the vault. */
static int complete(uint32_t lane, enum pc_step_outcome outcome, int64_t *value,
                    struct pc_deadline *deadline)
{
    bool is_late = false;

    for (; outcome == PC_STEP_SIGNALLED; outcome = enter(lane, value)) {
        if (!is_late && pc_deadline_passed(deadline)) {
            is_late = true;
            PC_GUARD_CALL(PC_SERVICE_STOP);
        }
    }
    if (is_late)
        return pc_fail(ETIMEDOUT,
                       "the vault gave no answer within the time-out of %u ms, and was ended",
                       deadline->timeout_ms);
    if (outcome == PC_STEP_DONE || outcome == PC_STEP_STARTED_LANE)
        return 0;
    int err = pc_pkey_fail_dead(pc_pkey_step_info(lane)->cause);
    return outcome == PC_STEP_REFUSED ? PC_DEAD_ALREADY : err;
}

int pc_pkey_step(uint32_t lane, struct pc_deadline *deadline)
{
    int64_t value;

    pc_thread_prepare_once();
    long timer = deadline->timeout_ms != 0 ? start_timer(deadline) : 0;
    if (timer < 0)
        return (int)timer;
    int err = complete(lane, enter(lane, &value), &value, deadline);
    if (deadline->timeout_ms != 0)
        PC_SYSCALL(SYS_timer_delete, timer);
    return err;
}

/* The value is an errno, or the step has not run to its end. The thread still holds the lane. */
int pc_pkey_finish(struct privcall_vault *vault, int64_t *result, uint32_t index,
                   uint32_t lane_offset, int64_t value)
{
    uint32_t number = lane_offset >> PC_LANE_SHIFT;

    if (vault == &dummy_vault) {
        *result = value;
        return 0;
    }

    struct pc_lane *lane = &vault->lanes.lane[number - PC_FIRST_LANE];
    enum pc_step_outcome outcome = take_outcome(number);
    int err = outcome == PC_STEP_REFUSED
                  ? PC_DEAD_ALREADY
                  : complete(number, outcome, &value, &(struct pc_deadline){0});
    /* The fast path runs no set-up routine, and only the general path can restart a vault. */
    if (err == PC_DEAD_ALREADY || (err == 0 && pc_image_routines(vault->image)[index].is_setup)) {
        pc_lane_release(&vault->lanes, lane);
        return pc_call(vault, result, index, NULL, 0);
    }
    lane->frame->result = value;
    lane->frame->status = pc_is_errno(value) ? PC_ROUTINE_FAILED : PC_DONE;
    return pc_call_finish_integers(vault, result, index, lane, err);
}

/* The call has succeeded and released its lane, for which other threads wait. */
int pc_pkey_wake(struct privcall_vault *vault)
{
    pc_lanes_wake(&vault->lanes);
    return 0;
}

/* The fast path has found the lanes paused, and has released the one that it took. */
int pc_pkey_retry(struct privcall_vault *vault, int64_t *result, uint32_t index)
{
    pc_lanes_wake(&vault->lanes);
    return pc_call(vault, result, index, NULL, 0);
}
