/*
 * Moves every thread into the machine. One that stayed outside could read the monitor and the
 * regions, so it is all or none: each waits in a signal handler until all have a virtual CPU, and
 * then the context that the signal saved becomes that CPU's state.
 *
 * While threads wait, they may hold any lock of libc's, so nothing here takes one.
 */
#include "base/error.h"
#include "base/rseq.h"
#include "regions/smap/entry.h"
#include "regions/smap/monitor/monitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* glibc's SIGSETXID, which its functions let no thread block or handle. */
#define SUMMONS    33
#define PATIENCE_S 5

enum verdict {
    WAIT,
    GO,
    STAY
};

static struct {
    struct pc_smap_machine *machine;
    struct pc_smap_action programs_action;
    pid_t leader;
    pid_t summoned[PC_SMAP_MAX_THREADS];
    size_t summoned_count;
    _Atomic unsigned waiting;
    _Atomic int verdict;
    _Atomic bool has_foreign_rseq;
} muster;

static void look_for_foreign_rseq(void)
{
    if (pc_has_foreign_rseq())
        muster.has_foreign_rseq = true;
}

static void announce(enum verdict verdict)
{
    muster.verdict = verdict;
    PC_SYSCALL(SYS_futex, &muster.verdict, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static void on_summons(int number, siginfo_t *info, void *context)
{
    unsigned place = 0;

    if (info->si_code != SI_QUEUE || info->si_ptr != &muster) {
        if (muster.programs_action.handler > (uint64_t)SIG_IGN)
            ((__typeof__(on_summons) *)muster.programs_action.handler)(number, info, context);
        return;
    }
    if (gettid() == muster.leader) {
        PC_SYSCALL(SYS_rt_sigaction, SUMMONS, &muster.programs_action, 0, sizeof(uint64_t));
        pc_smap_take_over_signals(muster.machine);
        announce(GO);
    } else {
        look_for_foreign_rseq();
        place = ++muster.waiting;
        while (muster.verdict == WAIT)
            PC_SYSCALL(SYS_futex, &muster.verdict, FUTEX_WAIT_PRIVATE, WAIT);
    }
    if (muster.verdict == GO) {
        pc_give_up_rseq_of_libc();
        pc_smap_adopt(pc_smap_thread_at(muster.machine, place), context);
    }
    muster.waiting--;
}

static long summon(pid_t thread)
{
    siginfo_t info = {.si_signo = SUMMONS, .si_code = SI_QUEUE};

    info.si_ptr = &muster;
    return PC_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), thread, SUMMONS, &info);
}

static void summon_once(pid_t thread)
{
    for (size_t i = 0; i < muster.summoned_count; i++)
        if (muster.summoned[i] == thread)
            return;
    if (thread != 0 && thread != muster.leader && muster.summoned_count < PC_SMAP_MAX_THREADS &&
        summon(thread) == 0)
        muster.summoned[muster.summoned_count++] = thread;
}

static void summon_all(int folder)
{
    _Alignas(struct dirent64) char entries[2048];

    lseek(folder, 0, SEEK_SET);
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (void *)(entries + at);
            summon_once((pid_t)strtol(entry->d_name, NULL, 10));
            at += entry->d_reclen;
        }
    }
}

/* Such a thread stays in the folder until the process ends. */
static bool main_thread_has_ended(void)
{
    char byte;

    return PC_SYSCALL(SYS_readlink, "/proc/self/exe", &byte, 1) == -ENOENT;
}

/* The folder has two links and one for each thread. Those who wait can start no more. */
static bool all_wait(int folder)
{
    unsigned others = muster.waiting + main_thread_has_ended();
    struct stat status;

    return fstat(folder, &status) == 0 && status.st_nlink == 2 + others + 1;
}

static time_t seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

static void doze(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static long gather(void)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    long err = 0;

    if (folder < 0)
        return -errno;
    for (const time_t start = seconds(); err == 0 && !all_wait(folder);) {
        summon_all(folder);
        doze();
        err = seconds() - start <= PATIENCE_S ? 0 : -ETIMEDOUT;
    }
    close(folder);
    return err;
}

static long prepare(struct pc_smap_machine *machine)
{
    long err = gather();

    look_for_foreign_rseq();
    if (err == 0 && muster.has_foreign_rseq)
        return -EBUSY;
    machine->rseq_offset = pc_libc_has_rseq() ? __rseq_offset : 0;
    for (unsigned i = 0; err == 0 && i <= muster.waiting; i++) {
        struct pc_smap_thread *thread;
        err = pc_smap_claim_thread(machine, &thread);
    }
    if (err == 0)
        err = pc_smap_read_ranges(machine);
    return err != 0 ? err : pc_smap_try_vcpu(pc_smap_thread_at(machine, 0));
}

/* Ignoring a signal drops those that are still pending. */
static void dismiss(void)
{
    const struct pc_smap_action ignore = {.handler = (uint64_t)SIG_IGN};

    PC_SYSCALL(SYS_rt_sigaction, SUMMONS, &ignore, 0, sizeof(uint64_t));
    PC_SYSCALL(SYS_rt_sigaction, SUMMONS, &muster.programs_action, 0, sizeof(uint64_t));
    announce(STAY);
    for (const time_t start = seconds(); muster.waiting != 0 && seconds() - start <= PATIENCE_S;)
        doze();
}

int pc_smap_move_threads(struct pc_smap_machine *machine)
{
    const struct pc_smap_action action = {(uint64_t)on_summons,
                                          SA_SIGINFO | SA_RESTART | PC_SMAP_SA_RESTORER,
                                          (uint64_t)pc_smap_restorer, UINT64_MAX};

    if (muster.waiting != 0)
        return pc_fail(EAGAIN, "threads are still leaving an attempt that failed; try again");
    muster.machine = machine;
    muster.leader = gettid();
    muster.summoned_count = 0;
    muster.verdict = WAIT;
    muster.has_foreign_rseq = false;
    PC_SYSCALL(SYS_rt_sigaction, SUMMONS, &action, &muster.programs_action, sizeof(uint64_t));

    long err = prepare(machine);
    if (err == 0)
        err = summon(muster.leader);
    if (muster.verdict == GO)
        return 0;
    dismiss();
    if (err == -EBUSY && muster.has_foreign_rseq)
        return pc_fail(EBUSY, "a thread has an rseq area that is not glibc's, as some allocators "
                              "make; turn that off, or choose another back end");
    if (err == 0 || err == -ETIMEDOUT)
        return pc_fail(ETIMEDOUT, "a thread did not answer signal 33 within 5 s; create the first "
                                  "smap region before starting threads");
    return pc_fail_errno(
        (int)-err, "cannot give each thread a virtual CPU, which needs /proc, a "
                   "file descriptor for each, room for a thread under ulimit -u, and Linux 5.16");
}
