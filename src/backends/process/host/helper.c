/* A helper's death, as the program sees it or brings it about. */
#include "backends/process/host/helper.h"

#include "backends/process/host/confinement.h"
#include "backends/process/host/connection.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

int pc_helper_fail_dead(const struct pc_instance *helper)
{
    uint32_t number = atomic_load(&helper->channel->crash_signal);
    const char *name = number < NSIG ? sigabbrev_np((int)number) : NULL;

    if (atomic_load(&helper->has_timed_out))
        return pc_fail(EOWNERDEAD, "the vault is dead: a call timed out");
    if (number != 0)
        return pc_fail(EOWNERDEAD, "the vault is dead: it crashed with SIG%s",
                       name != NULL ? name : "NAL");
    if (atomic_load(&helper->channel->has_exited))
        return pc_fail(EOWNERDEAD, "the vault is dead: its code called exit()");
    return pc_fail(EOWNERDEAD, "the vault is dead: its helper process was killed, or quit%s",
                   pc_has_met_filter() ? "; if a system-call filter killed it, the kernel's log "
                                         "has the call, in an audit line of type 1326"
                                       : "");
}

/* A stopped helper cannot notice that the liveness lock is free. This fails where the helper now
 * belongs to another user. */
static void kill_if_allowed(const struct pc_instance *helper)
{
    int pidfd = helper->pid != 0 ? (int)syscall(SYS_pidfd_open, helper->pid, 0) : -1;

    if (pidfd < 0)
        return;
    /* A helper that lives after the descriptor was opened is the process behind it. */
    if (!pc_helper_is_dead(helper))
        syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
    syscall(SYS_close, pidfd);
}

void pc_helper_kill(struct pc_instance *helper)
{
    if (!pc_helper_is_dead(helper))
        kill_if_allowed(helper);
    pc_connection_release_liveness_lock(helper);
    for (size_t i = 0; i <= PC_CONTROL; i++) {
        _Atomic uint32_t *reply_futex = &helper->channel->slots[i].reply_futex;
        if ((atomic_exchange(reply_futex, FUTEX_OWNER_DIED) & FUTEX_WAITERS) != 0)
            pc_futex_wake(reply_futex);
    }
}

int pc_helper_time_out(struct pc_instance *helper, uint32_t timeout_ms)
{
    if (helper->timeout_ms == 0)
        return pc_fail(ETIMEDOUT, "the vault did not answer within %u ms; it may be stopped",
                       timeout_ms);
    atomic_store(&helper->has_timed_out, true);
    pc_helper_kill(helper);
    return pc_fail(ETIMEDOUT, "the vault did not answer within %u ms, and was ended", timeout_ms);
}
