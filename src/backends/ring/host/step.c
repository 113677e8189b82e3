/* Runs a step to its end, through interrupts, traps, a missing lane or the vault's death. */
#include "backends/ring/host/ring.h"

#include "abi/image_reader.h"
#include "base/error.h"
#include "base/write_signals.h"
#include "host/call.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/*
 * Flags in a lane's stored id, for a lane whose next step must use the frame. The gate refuses an
 * id that has either, so the fast path in gate.S falls back to that without testing them.
 */
#define HAS_FILES 0x80000000U
#define IS_NEW    0x40000000U /* it has run no step yet */

/* The gate refuses once for each time that another thread selects another vault. */
#define MAX_REFUSALS 1000

_Static_assert(PC_MAX_LANES + 1 == PC_RING_LANES, "lane 0 is not for calls");
_Static_assert(PC_RING_WINDOW_AT + PC_WINDOW_SIZE_I386 == PC_RING_LANE_SIZE,
               "the window fills a lane");
_Static_assert(offsetof(struct privcall_vault, lanes.paused) == PC_VAULT_PAUSED &&
                   offsetof(struct privcall_vault, lanes.waiters) == PC_VAULT_WAITERS &&
                   offsetof(struct privcall_vault, lanes.lane) == PC_VAULT_LANE &&
                   sizeof(struct pc_lane) == 1U << PC_LANE_SHIFT &&
                   offsetof(struct pc_lane, holder) == 0 &&
                   offsetof(struct pc_lane, backend_data) == PC_LANE_ID &&
                   PC_LOWEST_ERRNO + PC_MAX_ERRNO == 0,
               "gate.h must follow these structs");

struct step {
    struct pc_instance *instance;
    uint32_t lane;
    struct pc_deadline *deadline;
    bool has_files;
    bool vault_has_run;
    struct pc_ring_exit exit; /* the latest */
};

/* Guards lane 0, and the choice of the vault that the gates lead to. */
static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;

static int enter_until_done(struct step *step);

void pc_ring_reset_after_fork(void)
{
    static pid_t owner;

    if (owner != getpid())
        control_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    owner = getpid();
}

static uint32_t id_of(const struct pc_lane *lane)
{
    return (uint32_t)(uintptr_t)lane->backend_data;
}

static void set_id(struct pc_lane *lane, uint32_t id)
{
    lane->backend_data = (void *)(uintptr_t)id;
}

static uint32_t number_of(const struct pc_lane *lane)
{
    return id_of(lane) % PC_RING_LANE_ID(1, 0);
}

void pc_ring_set_up_lane(struct pc_instance *instance, struct pc_lane *lane, uint32_t number)
{
    lane->frame = (struct pc_frame *)pc_ring_lane_address(instance, number);
    lane->window = pc_ring_lane_address(instance, number) + PC_RING_WINDOW_AT;
    set_id(lane, PC_RING_LANE_ID(PC_RING_SLOT_OF(instance->id), number) | IS_NEW);
}

/* Ends the vault, unless it has ended, and says why. */
static int fail_dead(const struct pc_instance *instance)
{
    long cause = pc_ring_request(PC_RING_STOP, instance->id, 0, 0);

    if (cause == PC_RING_INCOMPATIBLE)
        return pc_fail(ENOEXEC, "ring: the module is older than this vault; upgrade the module");
    if (cause == PC_RING_STOPPED)
        return pc_fail(EOWNERDEAD, "the vault was ended, as after a time-out");
    if (cause >= PC_RING_EXITED)
        return pc_fail(EOWNERDEAD, "the vault exited with status %ld", cause - PC_RING_EXITED);
    if (cause > 0 && sigabbrev_np((int)cause) != NULL)
        return pc_fail(EOWNERDEAD, "the vault died of SIG%s", sigabbrev_np((int)cause));
    return pc_fail(EOWNERDEAD, "the vault is dead");
}

static int fail_timed_out(const struct step *step)
{
    pc_ring_request(PC_RING_STOP, step->instance->id, 0, 0);
    return pc_fail(ETIMEDOUT,
                   "the vault gave no answer within the time-out of %u ms, and was ended",
                   step->deadline->timeout_ms);
}

static long serve_trap(const struct step *step)
{
    uint64_t end = pc_deadline_ns(step->deadline);
    uint64_t now = end != 0 ? pc_now_ns() : 0;
    uint64_t longest_wait = end == 0 ? UINT64_MAX : end > now ? end - now : 0;
    struct pc_write_signals signals;

    if (step->has_files)
        pc_write_signals_block(&signals);
    long result = pc_ring_request(PC_RING_SERVE, step->instance->id, step->lane, longest_wait);
    if (step->has_files)
        pc_write_signals_discard(&signals);
    return result;
}

/* The caller holds `control_lock` and has selected the vault. */
static long run_command(struct pc_instance *instance, uint32_t command,
                        struct pc_deadline *deadline)
{
    struct pc_frame *frame = (struct pc_frame *)pc_ring_lane_address(instance, 0);
    struct step step = {.instance = instance, .deadline = deadline, .vault_has_run = true};

    frame->request = command;
    step.exit.outcome = PC_RING_AGAIN;
    int err = enter_until_done(&step);
    if (err != 0)
        return err;
    if (frame->result == -EBUSY)
        return pc_fail(EBUSY, "ring: a call is still running in the vault");
    return frame->result < 0 ? pc_ring_fail_request(frame->result) : frame->result;
}

/* The caller holds `control_lock`. Points the gates at the vault, with lanes up to this one. */
static int select_vault(struct pc_instance *instance, uint32_t lane, struct pc_deadline *deadline)
{
    long lanes = pc_ring_request(PC_RING_SELECT, instance->id, 0, 0);
    long result = 0;

    if (lanes == -EOWNERDEAD || lanes == -ENOENT)
        return fail_dead(instance);
    if (lanes < 0)
        return pc_ring_fail_request(lanes);
    if (instance->is_starting) {
        result = run_command(instance, PC_COMMAND_NONE, deadline);
        instance->is_starting = false;
    }
    for (; lanes <= lane && result == 0; lanes++)
        result = run_command(instance, PC_COMMAND_ADD_LANE, deadline);
    return (int)result;
}

static int select_for_step(const struct step *step)
{
    pthread_mutex_lock(&control_lock);
    int err = select_vault(step->instance, step->lane, step->deadline);
    pthread_mutex_unlock(&control_lock);
    return err == -EOWNERDEAD && !step->vault_has_run ? PC_DEAD_ALREADY : err;
}

/* Enters the gate until the step is done. It returns in ring 3 at every interrupt. */
static int enter_until_done(struct step *step)
{
    uint32_t id = PC_RING_LANE_ID(PC_RING_SLOT_OF(step->instance->id), step->lane);

    for (; step->exit.outcome != PC_RING_DONE; step->exit = pc_ring_enter(id, PC_RING_USE_FRAME)) {
        if (step->exit.outcome == PC_RING_REFUSED)
            return step->lane != 0 ? PC_RING_REFUSED : fail_dead(step->instance);
        step->vault_has_run |= step->exit.outcome != PC_RING_AGAIN;
        if (step->exit.outcome == PC_RING_TRAPPED && serve_trap(step) != 0)
            return fail_dead(step->instance);
        if (step->vault_has_run && pc_deadline_passed(step->deadline))
            return fail_timed_out(step);
    }
    return 0;
}

/* The gate refuses until the vault is selected and has this lane. */
static int run_step(struct step *step)
{
    for (unsigned refusals = 0; refusals < MAX_REFUSALS; refusals++) {
        int err = enter_until_done(step);
        if (err != PC_RING_REFUSED)
            return err;
        err = select_for_step(step);
        if (err != 0)
            return err;
        step->exit.outcome = PC_RING_AGAIN;
    }
    return fail_dead(step->instance);
}

/* A file that the vault never took would otherwise stay open, and a pipe's reader wait for ever. */
static void drop_files(const struct step *step, struct pc_lane *lane)
{
    pc_ring_request(PC_RING_GIVE_FILES, step->instance->id, step->lane,
                    (uintptr_t) & (struct pc_ring_files){0});
    set_id(lane, id_of(lane) & ~HAS_FILES);
}

int pc_ring_exchange(struct pc_instance *instance, struct pc_lane *lane,
                     struct pc_deadline *deadline)
{
    struct step step = {instance, number_of(lane), deadline, .has_files = id_of(lane) & HAS_FILES,
                        .exit.outcome = PC_RING_AGAIN};

    int err = run_step(&step);
    if (err == 0)
        set_id(lane, id_of(lane) & ~IS_NEW);
    if (step.has_files && (err != 0 || (lane->frame->status != PC_MORE_INPUT &&
                                        lane->frame->status != PC_MORE_OUTPUT)))
        drop_files(&step, lane);
    return err;
}

int pc_ring_attach_files(struct pc_instance *instance, struct pc_lane *lane, const int *fds,
                         size_t count, struct pc_deadline *deadline)
{
    struct step step = {.instance = instance, .lane = number_of(lane), .deadline = deadline};
    struct pc_ring_files files = {.count = (uint32_t)count};

    int err = select_for_step(&step);
    if (err != 0)
        return err;
    memcpy(files.fds, fds, count * sizeof *fds);
    long result = pc_ring_request(PC_RING_GIVE_FILES, instance->id, step.lane, (uintptr_t)&files);
    if (result == -EBADF)
        return pc_fail(EBADF, "a file argument is not an open descriptor");
    if (result == -ENODEV)
        return pc_fail(EINVAL, "ring: a vault cannot use this device; pass a file or a pipe");
    if (result != 0) {
        fail_dead(instance);
        return PC_DEAD_ALREADY;
    }
    set_id(lane, id_of(lane) | HAS_FILES);
    return 0;
}

long pc_ring_command(struct pc_instance *instance, uint32_t command, uint32_t timeout_ms)
{
    struct pc_deadline deadline = {.timeout_ms = timeout_ms};

    pthread_mutex_lock(&control_lock);
    long result = select_vault(instance, 0, &deadline);
    if (result == 0 && command != PC_COMMAND_NONE)
        result = run_command(instance, command, &deadline);
    pthread_mutex_unlock(&control_lock);
    return result;
}

/* As gate.S pushes it. The thread holds the lane. */
struct pc_ring_empty_call {
    struct pc_lane *lane;
    uint32_t index;
    int64_t *result;
    struct privcall_vault *vault;
};

int pc_ring_wake_waiters(struct privcall_vault *vault)
{
    pc_lanes_wake(&vault->lanes);
    return 0;
}

/* Where pc_ring_call_integers(), in gate.S, goes on when a call is not a plain success. */
int pc_ring_continue_empty_call(const struct pc_ring_empty_call *call, uint32_t outcome,
                                int64_t value)
{
    struct privcall_vault *vault = call->vault;
    struct pc_lane *lane = call->lane;
    struct pc_deadline deadline = {.timeout_ms = vault->timeout_ms};
    const bool vault_has_run = outcome != PC_RING_REFUSED && outcome != PC_RING_AGAIN;
    struct step step = {vault->instances.active, number_of(lane), &deadline, .vault_has_run = true,
                        .exit = {outcome, value}};

    int err = vault_has_run ? run_step(&step) : 0;
    /* The vault runs no set-up routine this way. */
    if (err == 0 && (!vault_has_run || pc_image_routines(vault->image)[call->index].is_setup)) {
        pc_lane_release(&vault->lanes, lane);
        return pc_call(vault, call->result, call->index, NULL, 0);
    }
    value = step.exit.value;
    lane->frame->result = value;
    lane->frame->status = value < 0 && value >= -PC_MAX_ERRNO ? PC_ROUTINE_FAILED : PC_DONE;
    return pc_call_finish(vault, call->result, call->index, lane, err);
}
