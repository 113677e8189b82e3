/* The pkey back end's table of operations: opens, calls, copies and closes a vault. */
#include "backends/pkey/host/host.h"

#include "abi/image.h"
#include "base/write_signals.h"
#include "host/failure.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#define CLOSE_TIMEOUT_MS 2000
#define OPEN_STACK_SIZE  (1UL << 20) /* the program's signal handlers may run there too */

struct pc_instance {
    long id; /* of a stored copy; 0 for the running one */
    uint32_t timeout_ms;
    bool may_swap;
    struct pc_lanes *lanes;
    _Atomic uint32_t *usable;
    pthread_mutex_t control; /* for the control lane */
};

/* It does not use malloc, which is locked during a fork. */
static struct pc_instance *new_instance(uint32_t timeout_ms, bool may_swap)
{
    struct pc_instance *instance =
        mmap(NULL, sizeof *instance, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (instance == MAP_FAILED) {
        pc_fail(ENOMEM, "pkey: out of memory");
        return NULL;
    }
    *instance = (struct pc_instance){
        .timeout_ms = timeout_ms, .may_swap = may_swap, .control = PTHREAD_MUTEX_INITIALIZER};
    return instance;
}

static void free_instance(struct pc_instance *instance)
{
    munmap(instance, sizeof *instance);
}

static void destroy(struct pc_instance *instance)
{
    PC_GUARD_CALL(PC_SERVICE_DESTROY, instance->id);
    free_instance(instance);
}

static int run_step(uint32_t lane, uint32_t timeout_ms)
{
    int err = pc_pkey_step(lane, &(struct pc_deadline){.timeout_ms = timeout_ms});

    return err == PC_DEAD_ALREADY ? -EOWNERDEAD : err;
}

/* Gives the command's result, or a negative errno with a message. */
static long command(struct pc_instance *instance, enum pc_pkey_command request, uint32_t argument,
                    uint32_t timeout_ms)
{
    struct pc_frame *frame = pc_pkey_frame(PC_CONTROL_LANE);

    pthread_mutex_lock(&instance->control);
    frame->request = request;
    frame->arguments[0] = argument;
    long result = run_step(PC_CONTROL_LANE, timeout_ms);
    if (result == 0)
        result = frame->result < 0 ? pc_pkey_fail_for_guard(frame->result) : frame->result;
    pthread_mutex_unlock(&instance->control);
    return result;
}

static int fail_to_start(int err)
{
    if (err == -EOWNERDEAD &&
        pc_pkey_step_info(PC_CONTROL_LANE)->cause == PC_CAUSE_EXITED + PC_PKEY_EXIT_NO_HALF)
        return pc_fail(ENOTSUP, "pkey: this vault was built by a privcall that was configured with "
                                "PRIVCALL_MECHANISMS=OFF; build it again with a full one, or use "
                                "the process back end");
    pc_failure_take_at_start(pc_pkey_frame(PC_CONTROL_LANE), err);
    return pc_fail(-err, "pkey: as it started, %s", privcall_error());
}

static int load_and_start(const struct pc_launch *launch, struct pc_instance **opened)
{
    if (!launch->accepts_code_gaps)
        return pc_fail(ENOTSUP, "pkey: an intruder's code can have a signal frame written into the "
                                "vault, or read the guard from a vault of its own in a child; use "
                                "the process back end, or accept these gaps with "
                                "PRIVCALL_ACCEPT=code-gaps");
    int err = pc_guard_install();
    if (err != 0)
        return err;
    struct pc_instance *instance = new_instance(launch->timeout_ms, launch->may_swap);
    if (instance == NULL)
        return -ENOMEM;
    err = pc_executable_load(launch);
    if (err != 0) {
        free_instance(instance);
        return err;
    }
    err = run_step(PC_CONTROL_LANE, launch->timeout_ms);
    if (err != 0) {
        err = fail_to_start(err);
        destroy(instance);
        return err;
    }
    *opened = instance;
    return 0;
}

/*
 * Works on a temporary stack: the rewriter needs more than a caller may have, and the guard's
 * cookie must not be left behind.
 */
static int open_vault(const struct pc_launch *launch, struct pc_instance **opened)
{
    char *stack = mmap(NULL, OPEN_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED)
        return pc_fail(ENOMEM, "pkey: out of memory");
    int err = mprotect(stack, PC_PAGE_SIZE, PROT_NONE) == 0
                  ? pc_run_on_stack(launch, opened, load_and_start, stack + OPEN_STACK_SIZE)
                  : pc_fail(ENOMEM, "pkey: out of memory");
    munmap(stack, OPEN_STACK_SIZE);
    return err;
}

static int start_lane(struct pc_instance *instance, uint32_t index)
{
    uint32_t number = PC_FIRST_LANE + index;

    int err = (int)command(instance, PC_PKEY_ADD_LANE, number, instance->timeout_ms);
    if (err == 0)
        err = run_step(number, instance->timeout_ms);
    if (err == 0)
        instance->lanes->lane[index].backend_data = PC_LANE_STARTED;
    return err;
}

/* Where pages must be locked, stacks may take half the limit, so that the heap has the rest. */
static uint32_t count_lanes(const struct pc_instance *instance)
{
    size_t count =
        instance->may_swap ? PC_MAX_LANES : pc_pkey_lock_limit() / 2 / PC_PKEY_STACK_SIZE;

    return (uint32_t)MIN(MAX(count, 1), PC_MAX_LANES);
}

static int activate(struct pc_instance *instance, struct pc_lanes *lanes, _Atomic uint32_t *usable)
{
    instance->lanes = lanes;
    instance->usable = usable;
    for (uint32_t i = 0; i < PC_MAX_LANES; i++) {
        struct pc_lane *lane = &lanes->lane[i];
        lane->frame = pc_pkey_frame(PC_FIRST_LANE + i);
        lane->window = (unsigned char *)lane->frame + PC_PKEY_WINDOW_AT;
        lane->backend_data = NULL;
    }
    atomic_store(usable, count_lanes(instance));
    if (instance->id != 0) {
        int err = (int)PC_GUARD_CALL(PC_SERVICE_RESTORE, instance->id);
        if (err != 0)
            return pc_pkey_fail_for_guard(err);
        instance->id = 0;
        err = run_step(PC_CONTROL_LANE, instance->timeout_ms);
        if (err != 0)
            return err;
    }
    return start_lane(instance, 0);
}

/* Starts a lane on its first use. If the vault is dead, exchange() will report that. */
static struct pc_lane *choose_lane(struct pc_instance *instance, struct pc_lane *held)
{
    uint32_t index = (uint32_t)(held - instance->lanes->lane);

    if (held->backend_data != PC_LANE_STARTED && start_lane(instance, index) == -ENOMEM) {
        if (index < atomic_load(instance->usable))
            atomic_store(instance->usable, index);
        pc_lane_release(instance->lanes, held);
        return NULL;
    }
    pc_thread_prepare_once();
    if (held->backend_data == PC_LANE_STARTED)
        pc_fast_lane = PC_FIRST_LANE + index;
    return held;
}

static uint32_t number_of(const struct pc_instance *instance, const struct pc_lane *lane)
{
    return PC_FIRST_LANE + (uint32_t)(lane - instance->lanes->lane);
}

static int attach_files(struct pc_instance *instance, struct pc_lane *lane, const int *fds,
                        size_t count, struct pc_deadline *deadline)
{
    struct pc_step_info *info = pc_pkey_step_info(number_of(instance, lane));

    (void)deadline;
    for (size_t i = 0; i < count; i++)
        if (PC_SYSCALL(SYS_fcntl, fds[i], F_GETFD) < 0)
            return pc_fail(EBADF, "a file argument is not an open descriptor");
    memcpy(info->files, fds, count * sizeof *fds);
    info->file_count = (uint32_t)count;
    return 0;
}

static int exchange(struct pc_instance *instance, struct pc_lane *lane,
                    struct pc_deadline *deadline)
{
    uint32_t number = number_of(instance, lane);
    struct pc_step_info *info = pc_pkey_step_info(number);
    struct pc_write_signals signals;

    /* The vault died before this lane started, so the gate may have no stack to refuse on. */
    if (lane->backend_data != PC_LANE_STARTED) {
        info->file_count = 0;
        pc_pkey_fail_dead((uint32_t)PC_GUARD_CALL(PC_SERVICE_STOP));
        return PC_DEAD_ALREADY;
    }
    if (info->file_count == 0)
        return pc_pkey_step(number, deadline);
    pc_write_signals_block(&signals);
    int err = pc_pkey_step(number, deadline);
    pc_write_signals_discard(&signals);
    if (err != 0 || lane->frame->status != PC_MORE_INPUT)
        info->file_count = 0;
    return err;
}

static pc_invoke_function *find_invoke(void)
{
    return pc_pkey_invoke;
}

static int copy_vault(struct pc_instance *source, bool for_child, struct pc_instance **made)
{
    struct pc_instance *copy = new_instance(source->timeout_ms, source->may_swap);

    if (copy == NULL)
        return -ENOMEM;
    long id = source->id == 0 ? command(source, PC_PKEY_COPY, 0, source->timeout_ms)
                              : PC_GUARD_CALL(PC_SERVICE_DUPLICATE, source->id);
    if (id < 0) {
        free_instance(copy);
        return source->id == 0 ? (int)id : pc_pkey_fail_for_guard(id);
    }
    copy->id = id;

    long err = for_child ? PC_GUARD_CALL(PC_SERVICE_PASS_TO_CHILD, id) : 0;
    if (err != 0) {
        destroy(copy);
        return pc_pkey_fail_for_guard(err);
    }
    *made = copy;
    return 0;
}

static int adopt(struct pc_instance *copy)
{
    long err = PC_GUARD_CALL(PC_SERVICE_ADOPT, copy->id);

    return err == 0 ? 0 : pc_pkey_fail_for_guard(err);
}

/* The kernel has left a child nothing of its parent's copies. */
static void disown(struct pc_instance *instance, enum pc_fork_side side)
{
    if (side == PC_IN_PARENT)
        destroy(instance);
    else
        free_instance(instance);
}

static void close_vault(struct pc_instance *instance)
{
    struct pc_saved_error saved;

    pc_error_save(&saved);
    if (instance->id == 0)
        command(instance, PC_PKEY_EXIT, 0,
                instance->timeout_ms != 0 ? instance->timeout_ms : CLOSE_TIMEOUT_MS);
    destroy(instance);
    pc_error_restore(&saved);
}

const struct pc_backend pc_pkey_backend = {
    .name = "pkey",
    .flavour = PC_FLAVOUR_X86_64,
    .window_size = PC_WINDOW_SIZE_64_BIT,
    .probe = pc_pkey_probe,
    .open = open_vault,
    .activate = activate,
    .choose_lane = choose_lane,
    .attach_files = attach_files,
    .exchange = exchange,
    .find_invoke = find_invoke,
    .copy = copy_vault,
    .adopt = adopt,
    .disown = disown,
    .close = close_vault,
};
