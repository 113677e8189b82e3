/* What each thread must give up or get before it enters the gate. */
#include "backends/pkey/host/guard.h"

#include "base/rseq.h"

#include <dirent.h>
#include <linux/futex.h>
#include <stdlib.h>

/* When a thread dies in a call, the kernel would follow a writable list with the key open. */
static void give_up_robust_list(void)
{
    PC_SYSCALL(SYS_set_robust_list, NULL, sizeof(struct robust_list_head));
}

/* A thread from a raw clone has no thread-local variables of its own, so this notes nothing. */
void pc_thread_prepare(void)
{
    pc_give_up_rseq_of_libc();
    give_up_robust_list();
    PC_ASK(PC_SERVICE_ADMIT);
    /* libc sets a new thread's first mask at a place that has no hook. */
    pc_change_signal_mask(SIG_UNBLOCK, PC_FAULT_SIGNALS | PC_SIGNAL_BIT(PC_NUDGE_SIGNAL));
}

void pc_thread_admit(void)
{
    static _Thread_local bool is_admitted;

    if (is_admitted)
        return;
    pc_thread_prepare();
    is_admitted = true;
}

/* A thread takes the nudge before it runs on, so nothing waits for it. Later ones start clean. */
int pc_threads_admit_all(void)
{
    DIR *folder = opendir("/proc/self/task");
    long own = PC_SYSCALL(SYS_gettid), err = 0;

    if (folder == NULL)
        return pc_fail_errno(errno, "cannot read /proc/self/task");
    pc_thread_admit();
    for (struct dirent *entry; (err == 0 || err == -ESRCH) && (entry = readdir(folder)) != NULL;) {
        long thread = strtol(entry->d_name, NULL, 10);
        if (thread != 0 && thread != own)
            err = pc_nudge(thread, PC_NUDGE_TO_PREPARE);
    }
    closedir(folder);
    return err == 0 || err == -ESRCH ? 0 : pc_fail_errno((int)-err, "cannot signal a thread");
}
