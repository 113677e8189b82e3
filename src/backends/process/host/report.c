#include "backends/process/host/report.h"

#include "backends/process/host/confinement.h"
#include "backends/process/host/filter_trial.h"
#include "host/failure.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <inttypes.h>
#include <poll.h>

int pc_fail_to_fork(int error)
{
    return pc_fail_errno(error > 0 ? error : EPROTO,
                         "process: cannot start the helper; check the limits on "
                         "processes (ulimit -u) and memory");
}

static int fail_to_drop_privileges(const struct pc_instance *helper, int error)
{
    static const int calls[] = {SYS_capset, SYS_setresgid, SYS_setresuid, -1};

    int err = pc_require_calls(&helper->forbidden, calls,
                               ", so that the helper can drop its privileges, or run the program "
                               "as a user with no capabilities");
    return err != 0 ? err : pc_fail_errno(error, "process: the helper cannot drop its privileges");
}

static int fail_to_start(const struct pc_instance *helper, const struct pc_report *report)
{
    int error = report->error > 0 ? report->error : EPROTO;

    switch (report->step) {
    case PC_START_FORK:
    case PC_START_THREAD:
        return pc_fail_to_fork(error);
    case PC_START_EXEC:
        return pc_fail_errno(error, "process: cannot run the vault's program from memory");
    case PC_START_PRIVILEGES:
        return fail_to_drop_privileges(helper, error);
    case PC_START_FILTER:
        return pc_fail_errno(error, "process: the helper cannot install its seccomp filter%s",
                             pc_has_met_filter() ? ", which a system-call filter may forbid" : "");
    case PC_START_LIVENESS_LOCK:
        return pc_fail_errno(error, "process: the helper cannot tie its life to the program's%s",
                             error == ENOENT ? "; mount /proc, or open the vault before chroot"
                                             : "");
    case PC_START_MLOCK:
        return pc_fail(ENOMEM,
                       "process: this machine has swap, and the vault does not fit in the "
                       "locked-memory limit of %" PRIu64 " KiB; raise RLIMIT_MEMLOCK (ulimit -l), "
                       "or set PRIVCALL_ACCEPT=swap",
                       report->detail / 1024);
    default:
        return pc_fail_errno(error, "process: the helper cannot set up its memory");
    }
}

static bool becomes_readable(int fd, struct pc_deadline *deadline)
{
    struct pollfd pipe = {.fd = fd, .events = POLLIN};

    while (!pc_deadline_passed(deadline)) {
        uint64_t now = pc_now_ns();
        uint64_t left = deadline->at_ns > now ? deadline->at_ns - now : 0;
        struct timespec wait = pc_timespec(left);
        int ready = ppoll(&pipe, 1, deadline->at_ns != 0 ? &wait : NULL, NULL);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return true;
    }
    return false;
}

static int read_report(struct pc_instance *helper, int fd, struct pc_deadline deadline)
{
    struct pc_report report;

    if (!becomes_readable(fd, &deadline))
        return pc_helper_time_out(helper, deadline.timeout_ms);
    if (read(fd, &report, sizeof report) != sizeof report) {
        if (helper->channel->slots[PC_CONTROL].frame.result == PC_TRYING_SIGRETURN &&
            pc_has_met_filter())
            return pc_fail_forbidden("rt_sigreturn", "");
        pc_helper_fail_dead(helper);
        return pc_fail(EOWNERDEAD, "process: before it was ready, %s", privcall_error());
    }
    if (report.step != PC_START_READY)
        return fail_to_start(helper, &report);
    helper->pid = (pid_t)report.detail;
    return 0;
}

int pc_await_report(struct pc_instance *helper, struct pc_helper_fds *helper_fds,
                    struct pc_deadline deadline)
{
    pc_helper_fds_close_theirs(helper_fds);
    int err = read_report(helper, helper_fds->report, deadline);
    if (err != 0)
        pc_failure_take_at_start(&helper->channel->slots[PC_CONTROL].frame, err);
    pc_helper_fds_close(helper_fds);
    return err;
}
