/*
 * A filter may kill a process for a call, as systemd's do, and a process cannot read its filters.
 * So a child makes each call first, with arguments that give it nothing to do.
 *
 * The child is a fork. If it shared the program's memory, it could not make itself undumpable, and
 * before Linux 5.16 its core dump would end the program too.
 */
#include "backends/process/host/filter_trial.h"

#include "base/error.h"
#include "base/macros.h"
#include "base/system_call.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum need {
    MUST_WORK,
    MAY_FAIL,   /* the caller copes with an errno, but cannot leave the call out */
    OPTIONAL,   /* the caller leaves it out if it is fatal */
    PRIVILEGED, /* the same, and only a program with privileges has any use for it */
};

struct call {
    const char *name;
    short number;
    unsigned char need;
    signed char arguments[3];
};

/* clang-format off */
#define CALL(name, need, ...) {#name, SYS_##name, need, {__VA_ARGS__}}
/* clang-format on */

/*
 * "System calls" in docs/reference.md lists these, and those that the trial itself needs. The first
 * makes the child undumpable.
 */
static const struct call calls[] = {
    CALL(prctl, MUST_WORK, PR_SET_DUMPABLE, 0),
    CALL(bind, MUST_WORK, -1),
    CALL(brk, MUST_WORK, 0),
    CALL(capget, MUST_WORK, -1),
    CALL(close_range, MUST_WORK, -1),
    CALL(connect, MUST_WORK, -1),
    CALL(dup3, MUST_WORK, -1),
    CALL(execveat, MUST_WORK, -1),
    CALL(fchmod, MUST_WORK, -1),
    CALL(fcntl, MUST_WORK, -1),
    CALL(flock, MUST_WORK, -1),
    CALL(ftruncate, MUST_WORK, -1),
    CALL(futex, MUST_WORK, -1),
    CALL(getpid, MUST_WORK, 0),
    CALL(getrandom, MUST_WORK, 0),
    CALL(getsockopt, MUST_WORK, -1),
    CALL(gettid, MUST_WORK, 0),
    CALL(lseek, MUST_WORK, -1),
    CALL(madvise, MUST_WORK, -1),
    CALL(memfd_create, MUST_WORK, -1, -1),
    CALL(mprotect, MUST_WORK, -1),
    CALL(pipe2, MUST_WORK, -1, -1),
    CALL(ppoll, MUST_WORK, -1, 0, -1),
    CALL(prlimit64, MUST_WORK, 0),
    CALL(recvmsg, MUST_WORK, -1),
    CALL(rt_sigaction, MUST_WORK, -1),
    CALL(sendmsg, MUST_WORK, -1),
    CALL(set_robust_list, MUST_WORK, 0),
    CALL(set_tid_address, MUST_WORK, 0),
    CALL(setsockopt, MUST_WORK, -1),
    CALL(socket, MUST_WORK, AF_UNIX, -1),
    CALL(write, MUST_WORK, -1),
#ifdef SYS_arch_prctl /* aarch64 has none of these three */
    CALL(arch_prctl, MUST_WORK, 0),
    CALL(poll, MUST_WORK, 0),
    CALL(readlink, MAY_FAIL, -1),
#endif

    CALL(chdir, MAY_FAIL, -1),
    CALL(clock_gettime, MAY_FAIL, -1),
    CALL(clone3, MAY_FAIL, -1),
    CALL(getcpu, MAY_FAIL, 0),
    CALL(getppid, MAY_FAIL, 0),
    CALL(ioctl, MAY_FAIL, -1),
    CALL(mremap, MAY_FAIL, -1), /* `pkey` refuses it here, and lets it through from libc */
    CALL(nanosleep, MAY_FAIL, -1),
    CALL(pidfd_open, MAY_FAIL, -1),
    CALL(pidfd_send_signal, MAY_FAIL, -1),
    CALL(rseq, MAY_FAIL, -1),
    CALL(sched_getaffinity, MAY_FAIL, 0),
    CALL(sched_yield, MAY_FAIL, 0),
    CALL(setpgid, MAY_FAIL, -1),
    CALL(setsid, MAY_FAIL, 0),
    CALL(sigaltstack, MAY_FAIL, 0),
    CALL(sysinfo, MAY_FAIL, -1),

    CALL(mlock2, OPTIONAL, -1, 0, -1),
    CALL(mlockall, OPTIONAL, -1),
    CALL(munlock, OPTIONAL, -1),
    CALL(sched_setaffinity, OPTIONAL, 0),

    CALL(capset, PRIVILEGED, -1),
    CALL(setgroups, PRIVILEGED, -1),
    CALL(setresgid, PRIVILEGED, -1, -1, -1),
    CALL(setresuid, PRIVILEGED, -1, -1, -1),
};

/* Shared with the child. */
struct trial {
    volatile size_t next; /* the index of the call that the child is making */
    struct pc_forbidden_calls forbidden;
};

/* The kernel gives these for the arguments above, or for lack of memory. */
static bool is_kernels_answer(long result)
{
    return result >= 0 || result == -EBADF || result == -EFAULT || result == -EINVAL ||
           result == -ESRCH || result == -ENOMEM;
}

/* Without prctl the child stays dumpable, and its core would hold the program's memory. */
static bool has_calls_left(const struct trial *trial)
{
    return trial->next < PC_COUNT(calls) && !pc_call_set_has(&trial->forbidden.all, SYS_prctl);
}

static _Noreturn void make_calls(struct trial *trial, bool is_privileged)
{
    if (trial->next != 0)
        PC_SYSCALL(SYS_prctl, PR_SET_DUMPABLE, 0);
    for (size_t i = trial->next; has_calls_left(trial); trial->next = ++i) {
        const struct call *call = &calls[i];
        const signed char *arguments = call->arguments;
        if ((call->need != PRIVILEGED || is_privileged) &&
            !is_kernels_answer(PC_SYSCALL(call->number, arguments[0], arguments[1], arguments[2])))
            pc_call_set_add(&trial->forbidden.all, call->number);
    }
    PC_SYSCALL(SYS_exit_group, 0);
    __builtin_trap(); /* a filter may fail even that, and the program must not run twice */
}

int pc_fail_forbidden(const char *names, const char *advice)
{
    return pc_fail(ENOTSUP,
                   "process: a system-call filter forbids %s; allow that in the service's "
                   "SystemCallFilter= or the container's seccomp profile%s",
                   names, advice);
}

/* Runs one child, which goes on until the end of the list or until a filter kills it. */
static int run_child(struct trial *trial, bool is_privileged)
{
    int status = SIGSYS;

    /* With an exit signal of 0, the program never sees it. */
    long child = PC_SYSCALL(SYS_clone, 0);
    if (child == 0)
        make_calls(trial, is_privileged);
    if (child == -EAGAIN || child == -ENOMEM)
        return pc_fail_errno((int)-child, "process: cannot fork to try the system-call filter; "
                                          "check the limits on processes (ulimit -u) and memory");
    if (child < 0)
        return pc_fail_forbidden("clone", "");
    long reaped = PC_SYSCALL(SYS_wait4, child, &status, __WCLONE);
    if (reaped != child && reaped != -ECHILD) /* another thread may wait for every child */
        return pc_fail_forbidden("wait4", "");
    if (!has_calls_left(trial))
        return 0;
    if (WTERMSIG(status) != SIGSYS)
        return pc_fail(EAGAIN, "process: the child that tried the system-call filter was killed");
    pc_call_set_add(&trial->forbidden.all, calls[trial->next].number);
    pc_call_set_add(&trial->forbidden.fatal, calls[trial->next].number);
    trial->next++;
    return 0;
}

/* Fails, and names the calls in `missing`, unless there is none. */
static int fail_if_any(const struct pc_call_set *missing, const char *advice)
{
    char names[PC_ERROR_SIZE / 2] = "";

    for (const struct call *call = calls; call < calls + PC_COUNT(calls); call++) {
        size_t used = strlen(names);
        if (pc_call_set_has(missing, call->number) && used + 1 + strlen(call->name) < sizeof names)
            (void)snprintf(names + used, sizeof names - used, "%s%s", used != 0 ? " " : "",
                           call->name);
    }
    return names[0] == '\0' ? 0 : pc_fail_forbidden(names, advice);
}

static int require_needed_calls(const struct pc_forbidden_calls *forbidden)
{
    struct pc_call_set missing = {0};

    for (const struct call *call = calls; call < calls + PC_COUNT(calls); call++)
        if ((call->need == MUST_WORK && pc_call_set_has(&forbidden->all, call->number)) ||
            (call->need == MAY_FAIL && pc_call_set_has(&forbidden->fatal, call->number)))
            pc_call_set_add(&missing, call->number);
    return fail_if_any(&missing, pc_call_set_has(&missing, SYS_socket)
                                     ? ", and AF_UNIX in RestrictAddressFamilies="
                                     : "");
}

int pc_require_calls(const struct pc_forbidden_calls *forbidden, const int *numbers,
                     const char *advice)
{
    struct pc_call_set missing = {0};

    for (; *numbers >= 0; numbers++)
        if (pc_call_set_has(&forbidden->all, *numbers))
            pc_call_set_add(&missing, *numbers);
    return fail_if_any(&missing, advice);
}

int pc_run_filter_trial(bool is_privileged, struct pc_forbidden_calls *forbidden)
{
    uint64_t all_signals = UINT64_MAX;
    uint64_t saved;
    int err = 0;
    struct trial *trial =
        mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (trial == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a page");
    /* None of the program's handlers may run in the child. */
    if (PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, &saved, sizeof saved) != 0) {
        err = pc_fail_forbidden("rt_sigprocmask", "");
    } else {
        while (err == 0 && has_calls_left(trial))
            err = run_child(trial, is_privileged);
        PC_SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &saved, NULL, sizeof saved);
    }
    *forbidden = trial->forbidden;
    munmap(trial, sizeof *trial);
    return err != 0 ? err : require_needed_calls(forbidden);
}
