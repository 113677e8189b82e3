/* The `process` back end: each copy of a vault is a helper process. */
#include "abi/image.h"
#include "backends/process/host/confinement.h"
#include "backends/process/host/handoff.h"
#include "backends/process/host/placement.h"
#include "backends/process/host/pool.h"
#include "backends/process/host/report.h"
#include "backends/process/host/spawn.h"
#include "cpu/cpu.h"

#include <errno.h>

static void destroy(struct pc_instance *helper)
{
    pid_t keeper = helper->keeper;

    pc_connection_destroy(helper, true);
    pc_reap_keepers(keeper);
}

/* Completes a start that has gone as far as `err` says, or undoes it. */
static int finish_start(int err, struct pc_instance *helper, struct pc_helper_fds *helper_fds,
                        struct pc_deadline deadline, struct pc_instance **instance)
{
    if (err == 0)
        err = pc_await_report(helper, helper_fds, deadline);
    if (err == 0) {
        *instance = helper;
        return 0;
    }
    pc_helper_fds_close(helper_fds);
    destroy(helper);
    return err == PC_DEAD_ALREADY ? -EOWNERDEAD : err;
}

static int start_helper(const struct pc_launch *launch, struct pc_instance **instance)
{
    uint32_t window_extra = launch->takes_public_bytes ? PC_PROCESS_WINDOW_EXTRA : 0;
    struct pc_instance *helper;
    struct pc_helper_fds helper_fds;

    int err = pc_connection_create(launch->timeout_ms, window_extra, &pc_confinement.forbidden,
                                   &helper, &helper_fds);
    if (err != 0)
        return err;
    helper->channel->may_swap = launch->may_swap;
    helper->channel->fatal_calls = helper->forbidden.fatal;
    return finish_start(pc_spawn_helper(launch, &helper_fds, &helper->keeper), helper, &helper_fds,
                        (struct pc_deadline){.timeout_ms = launch->timeout_ms}, instance);
}

static int open_helper(const struct pc_launch *launch, struct pc_instance **instance)
{
    static const int locking[] = {SYS_mlock2, SYS_mlockall, SYS_munlock, -1};

    int err = launch->may_swap ? 0
                               : pc_require_calls(&pc_confinement.forbidden, locking,
                                                  ", since this machine has swap, or set "
                                                  "PRIVCALL_ACCEPT=swap");
    return err != 0 ? err : pc_explain_denial(start_helper(launch, instance));
}

static int attach_files(struct pc_instance *helper, struct pc_lane *lane, const int *fds,
                        size_t count, struct pc_deadline *deadline)
{
    return pc_handoff_fds(helper, pc_lane_index(helper, lane), fds, count, deadline);
}

static int command_copy(struct pc_instance *source, const struct pc_helper_fds *helper_fds)
{
    struct pc_control_request copy = {PC_COMMAND_COPY, .fds = helper_fds->theirs,
                                      .fd_count = PC_HELPER_FD_COUNT};

    int err = pc_handoff_command(source, &copy, pc_command_deadline(source));
    if (err == 0 && copy.outcome != 0)
        err = pc_fail_to_fork(-copy.outcome);
    return err;
}

static int copy_helper(struct pc_instance *source, bool for_child, struct pc_instance **copy)
{
    struct pc_instance *helper;
    struct pc_helper_fds helper_fds;

    int err = pc_connection_create(source->timeout_ms, source->window_extra, &source->forbidden,
                                   &helper, &helper_fds);
    if (err != 0)
        return err;
    err = for_child ? pc_connection_set_inherited(helper, true) : 0;
    err = finish_start(err != 0 ? err : command_copy(source, &helper_fds), helper, &helper_fds,
                       pc_command_deadline(helper), copy);
    if (err == 0 && source->pid == 0)
        helper->pid = 0;
    return err;
}

static int adopt(struct pc_instance *helper)
{
    /* A parent in another pid namespace has no number, and the helper's means something else. */
    if (getppid() == 0)
        helper->pid = 0;
    return pc_connection_set_inherited(helper, false);
}

static void disown(struct pc_instance *helper, enum pc_fork_side side)
{
    pc_connection_destroy(helper, side == PC_IN_PARENT);
}

/* The first lane runs already, so the helper has nothing to do but answer. */
static int ping(struct pc_instance *helper)
{
    struct pc_control_request nothing = {PC_COMMAND_START_LANE, .argument = 0};

    return pc_handoff_command(helper, &nothing, pc_command_deadline(helper));
}

static void close_helper(struct pc_instance *helper)
{
    struct pc_control_request close = {.command = PC_COMMAND_CLOSE};

    /* The answer to this command is the helper's death. */
    if (!pc_helper_is_dead(helper))
        (void)pc_handoff_command(helper, &close, pc_command_deadline(helper));
    if (!pc_helper_is_dead(helper))
        pc_helper_kill(helper);
    destroy(helper);
}

const struct pc_backend pc_process_backend = {
    .name = "process",
    .flavour = PC_CPU_FLAVOUR,
    .window_size = PC_WINDOW_SIZE,
    .probe = pc_confinement_probe,
    .open = open_helper,
    .activate = pc_placement_activate,
    .choose_lane = pc_placement_choose,
    .attach_files = attach_files,
    .exchange = pc_handoff,
    .call_integers = pc_handoff_integers,
    .copy = copy_helper,
    .is_dead = pc_helper_is_dead,
    .ping = ping,
    .adopt = adopt,
    .disown = disown,
    .close = close_helper,
    .pool = &pc_process_pool,
};
