/* Prepares a thread for the gates, by ending what the kernel would do for it with the key open. */
#include "backends/pkey/host/host.h"

#include "base/rseq.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdlib.h>

/* This uses no thread-local variable, since a thread from a raw clone has none of its own. */
void pc_thread_prepare(void)
{
    pc_give_up_rseq_of_libc();
    /* When a thread dies in a call, the kernel would follow a writable list with the key open. */
    PC_SYSCALL(SYS_set_robust_list, NULL, sizeof(struct robust_list_head));
    PC_GUARD_CALL(PC_SERVICE_SET_CRASH_STACK);
    /* libc sets a new thread's first mask at a place that has no hook. */
    pc_change_signal_mask(SIG_UNBLOCK, PC_FAULT_SIGNALS | PC_SIGNAL_BIT(PC_INTERNAL_SIGNAL));
}

void pc_thread_prepare_once(void)
{
    static _Thread_local bool is_prepared;

    if (is_prepared)
        return;
    pc_thread_prepare();
    is_prepared = true;
}

/*
 * Each thread handles the signal before it runs any more of its own code, so nothing waits for it.
 * Threads that start later are under the filter from the first.
 */
int pc_threads_prepare_all(void)
{
    DIR *folder = opendir("/proc/self/task");
    long own = PC_SYSCALL(SYS_gettid), err = 0;

    if (folder == NULL)
        return pc_fail_errno(errno, "cannot read /proc/self/task");
    pc_thread_prepare_once();
    for (struct dirent *entry; (err == 0 || err == -ESRCH) && (entry = readdir(folder)) != NULL;) {
        long thread = strtol(entry->d_name, NULL, 10);
        if (thread != 0 && thread != own)
            err = pc_send_internal_signal(thread, PC_TO_PREPARE_THREAD);
    }
    closedir(folder);
    return err == 0 || err == -ESRCH ? 0 : pc_fail_errno((int)-err, "cannot signal a thread");
}
