/*
 * Moves every thread into the machine. One that stayed outside could read the monitor and the
 * regions, so it is all or none: each waits in a signal handler until all have a virtual CPU, and
 * then the context that the signal saved becomes that CPU's state.
 *
 * While threads wait, they may hold any lock of libc's, so nothing here takes one.
 */
#include "base/deadline.h"
#include "base/error.h"
#include "base/rseq.h"
#include "regions/smap/entry.h"
#include "regions/smap/monitor/monitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* glibc's SIGSETXID, which its functions let no thread block or handle. */
#define STOP_SIGNAL 33
#define TIMEOUT_NS  (5ULL * PC_NS_PER_S)
#define POLL_US     1000

enum decision {
    WAIT,
    ENTER,
    STAY_NATIVE
};

static struct {
    struct pc_smap_machine *machine;
    struct pc_smap_action programs_action;
    pid_t leader;
    pid_t signalled[PC_SMAP_MAX_THREADS];
    size_t signalled_count;
    _Atomic unsigned waiting;
    _Atomic int decision;
    _Atomic bool has_foreign_rseq;
} move;

static void look_for_foreign_rseq(void)
{
    if (pc_has_foreign_rseq())
        move.has_foreign_rseq = true;
}

static void announce(enum decision decision)
{
    move.decision = decision;
    PC_SYSCALL(SYS_futex, &move.decision, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static void on_stop_signal(int number, siginfo_t *info, void *context)
{
    unsigned place = 0;

    if (info->si_code != SI_QUEUE || info->si_ptr != &move) {
        if (move.programs_action.handler > (uint64_t)SIG_IGN)
            ((__typeof__(on_stop_signal) *)move.programs_action.handler)(number, info, context);
        return;
    }
    if (gettid() == move.leader) {
        PC_SYSCALL(SYS_rt_sigaction, STOP_SIGNAL, &move.programs_action, 0, sizeof(uint64_t));
        pc_smap_take_over_signals(move.machine);
        announce(ENTER);
    } else {
        look_for_foreign_rseq();
        place = ++move.waiting;
        while (move.decision == WAIT)
            PC_SYSCALL(SYS_futex, &move.decision, FUTEX_WAIT_PRIVATE, WAIT);
    }
    if (move.decision == ENTER) {
        pc_give_up_rseq_of_libc();
        pc_smap_take_over_thread(pc_smap_thread_at(move.machine, place), context);
    }
    move.waiting--;
}

static long send_stop(pid_t thread)
{
    siginfo_t info = {.si_signo = STOP_SIGNAL, .si_code = SI_QUEUE};

    info.si_ptr = &move;
    return PC_SYSCALL(SYS_rt_tgsigqueueinfo, getpid(), thread, STOP_SIGNAL, &info);
}

static void stop_once(pid_t thread)
{
    for (size_t i = 0; i < move.signalled_count; i++)
        if (move.signalled[i] == thread)
            return;
    if (thread != 0 && thread != move.leader && move.signalled_count < PC_SMAP_MAX_THREADS &&
        send_stop(thread) == 0)
        move.signalled[move.signalled_count++] = thread;
}

static void stop_all(int folder)
{
    _Alignas(struct dirent64) char entries[2048];

    lseek(folder, 0, SEEK_SET);
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (void *)(entries + at);
            stop_once((pid_t)strtol(entry->d_name, NULL, 10));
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

/* The folder has two links and one for each thread. A thread that waits can start no other. */
static bool all_wait(int folder)
{
    unsigned others = move.waiting + main_thread_has_ended();
    struct stat status;

    return fstat(folder, &status) == 0 && status.st_nlink == 2 + others + 1;
}

static long stop_other_threads(void)
{
    int folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    long err = 0;

    if (folder < 0)
        return -errno;
    for (const uint64_t start = pc_now_ns(); err == 0 && !all_wait(folder);) {
        stop_all(folder);
        usleep(POLL_US);
        err = pc_now_ns() - start <= TIMEOUT_NS ? 0 : -ETIMEDOUT;
    }
    close(folder);
    return err;
}

static long prepare(struct pc_smap_machine *machine)
{
    long err = stop_other_threads();

    look_for_foreign_rseq();
    if (err == 0 && move.has_foreign_rseq)
        return -EBUSY;
    machine->rseq_offset = pc_libc_has_rseq() ? __rseq_offset : 0;
    for (unsigned i = 0; err == 0 && i <= move.waiting; i++) {
        struct pc_smap_thread *thread;
        err = pc_smap_claim_thread(machine, &thread);
    }
    if (err == 0)
        err = pc_smap_read_ranges(machine);
    return err != 0 ? err : pc_smap_test_vcpu(pc_smap_thread_at(machine, 0));
}

/* Ignoring a signal drops those that are still pending. */
static void resume_natively(void)
{
    const struct pc_smap_action ignore = {.handler = (uint64_t)SIG_IGN};

    PC_SYSCALL(SYS_rt_sigaction, STOP_SIGNAL, &ignore, 0, sizeof(uint64_t));
    PC_SYSCALL(SYS_rt_sigaction, STOP_SIGNAL, &move.programs_action, 0, sizeof(uint64_t));
    announce(STAY_NATIVE);
    for (const uint64_t start = pc_now_ns();
         move.waiting != 0 && pc_now_ns() - start <= TIMEOUT_NS;)
        usleep(POLL_US);
}

int pc_smap_move_threads(struct pc_smap_machine *machine)
{
    const struct pc_smap_action action = {(uint64_t)on_stop_signal,
                                          SA_SIGINFO | SA_RESTART | PC_SMAP_SA_RESTORER,
                                          (uint64_t)pc_smap_restorer, UINT64_MAX};

    if (move.waiting != 0)
        return pc_fail(EAGAIN, "threads are still leaving an attempt that failed; try again");
    move.machine = machine;
    move.leader = gettid();
    move.signalled_count = 0;
    move.decision = WAIT;
    move.has_foreign_rseq = false;
    PC_SYSCALL(SYS_rt_sigaction, STOP_SIGNAL, &action, &move.programs_action, sizeof(uint64_t));

    long err = prepare(machine);
    if (err == 0)
        err = send_stop(move.leader);
    if (move.decision == ENTER)
        return 0;
    resume_natively();
    if (err == -EBUSY && move.has_foreign_rseq)
        return pc_fail(EBUSY, "a thread has an rseq area that is not glibc's, as some allocators "
                              "make; turn that off, or choose another back end");
    if (err == 0 || err == -ETIMEDOUT)
        return pc_fail(ETIMEDOUT, "a thread did not answer signal 33 within 5 s; create the first "
                                  "smap region before starting threads");
    return pc_fail_errno(
        (int)-err, "cannot give each thread a virtual CPU, which needs /proc, a "
                   "file descriptor for each, room for a thread under ulimit -u, and Linux 5.16");
}
