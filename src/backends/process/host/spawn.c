/*
 * A child whose exit signal is 0 is hidden from wait() and raises no SIGCHLD, but exec undoes
 * that. So a hidden intermediate process starts the helper and exits, which leaves the helper to
 * init.
 *
 * Where the program is init, or a subreaper, the orphan would come back to it. There the
 * intermediate process makes a second hidden child, the keeper, which stays as the helper's parent.
 */
#include "backends/process/host/spawn.h"

#include "backends/process/host/confinement.h"
#include "backends/process/host/report.h"
#include "cpu/cpu.h"
#include "cpu/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define STACK_SIZE  (16U << 10)
#define MAX_KEEPERS 1024

/* These run beside the program in its memory, or in a copy that libc knows nothing about. */
#define IN_A_CLONE __attribute__((no_sanitize("address", "thread", "undefined")))

struct spawn {
    int fds[PC_HELPER_FD_COUNT + 1]; /* the last is the helper's program */
    char *arguments[3];
    bool needs_keeper;
    bool keeper_calls_capset;
    bool sheds_capabilities;
    pid_t keeper;
    _Alignas(16) char stacks[3][STACK_SIZE];
};

#define PROGRAM PC_HELPER_FD_COUNT

IN_A_CLONE static int report_failure(int pipe, enum pc_start_step step)
{
    struct pc_report report = {.step = step, .error = errno};

    syscall(SYS_write, pipe, &report, sizeof report);
    return 1;
}

/* Leaves fds[i] at number i. A descriptor that stands in another's place first moves up. */
IN_A_CLONE static int arrange_descriptors(int *fds)
{
    for (int i = 0; i <= PROGRAM; i++) {
        long moved = fds[i] <= PROGRAM ? syscall(SYS_fcntl, fds[i], F_DUPFD, PROGRAM + 1) : fds[i];
        if (moved < 0)
            return -1;
        fds[i] = (int)moved;
    }
    for (int i = 0; i <= PROGRAM; i++)
        if (syscall(SYS_dup3, fds[i], i, i == PROGRAM ? O_CLOEXEC : 0) < 0)
            return -1;
    return (int)syscall(SYS_close_range, PROGRAM + 1, ~0U, 0);
}

/*
 * As setsid() does, but within the program's session if it can. Linux may schedule each session as
 * a group (autogroup), and a caller's yield does not hand the core to a thread of another group.
 */
IN_A_CLONE static void leave_terminal(void)
{
    long tty = syscall(SYS_openat, AT_FDCWD, "/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool has_none = tty >= 0 ? syscall(SYS_ioctl, tty, TIOCNOTTY, 0L) == 0 : errno == ENXIO;

    if (tty >= 0)
        syscall(SYS_close, tty);
    if (!has_none || syscall(SYS_setpgid, 0L, 0L) != 0)
        syscall(SYS_setsid);
}

IN_A_CLONE static long lower_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3];

    if (syscall(SYS_capget, &header, own) != 0)
        return -1;
    own[0].effective = own[1].effective = 0;
    return syscall(SYS_capset, &header, own);
}

/*
 * An exec that can read the unreadable program file starts dumpable, and may lose the very
 * capability that keeps the helper's user out. So that capability goes first. Without capset, the
 * real and effective groups are made to differ, which also starts a program undumpable.
 */
IN_A_CLONE static long keep_exec_undumpable(const struct spawn *spawn)
{
    if (!pc_confinement.reads_any_file)
        return 0;
    if (!spawn->sheds_capabilities) /* root keeps its capabilities over the exec */
        return pc_confinement.is_root ? 0 : lower_capabilities();
    errno = EPERM;
    if (pc_confinement.effective_group == PC_NOBODY ||
        pc_call_set_has(&pc_confinement.forbidden.all, SYS_setresgid))
        return -1;
    return syscall(SYS_setresgid, (long)PC_NOBODY, -1L, -1L);
}

/*
 * Without capset, a process can lose its capabilities only at an exec. If a step fails, the helper
 * finds that it has capabilities, and gives up.
 */
IN_A_CLONE static void shed_capabilities_at_exec(void)
{
    syscall(SYS_prctl, PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L);
    if (pc_confinement.is_root)
        syscall(SYS_prctl, PR_SET_SECUREBITS,
                syscall(SYS_prctl, PR_GET_SECUREBITS, 0L, 0L, 0L, 0L) | SECBIT_NOROOT, 0L, 0L, 0L);
}

IN_A_CLONE static int become_helper(void *argument)
{
    const struct spawn *spawn = argument;
    char *const no_environment[] = {NULL};
    int fds[PROGRAM + 1];

    for (int i = 0; i <= PROGRAM; i++)
        fds[i] = spawn->fds[i];
    leave_terminal();
    syscall(SYS_chdir, "/");
    if (arrange_descriptors(fds) != 0)
        return report_failure(fds[PC_HELPER_FD_REPORT], PC_START_EXEC);
    if (keep_exec_undumpable(spawn) != 0)
        return report_failure(PC_HELPER_FD_REPORT, PC_START_PRIVILEGES);
    if (spawn->sheds_capabilities)
        shed_capabilities_at_exec();
    syscall(SYS_execveat, PROGRAM, "", spawn->arguments, no_environment, AT_EMPTY_PATH);
    return report_failure(PC_HELPER_FD_REPORT, PC_START_EXEC);
}

IN_A_CLONE static int start_helper(struct spawn *spawn)
{
    if (clone(become_helper, spawn->stacks[2] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD,
              spawn) < 0)
        return report_failure(spawn->fds[PC_HELPER_FD_REPORT], PC_START_FORK);
    return 0;
}

IN_A_CLONE static int become_keeper(void *argument)
{
    struct spawn *spawn = argument;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    leave_terminal();
    syscall(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L); /* for the helper's copies */
    start_helper(spawn);
    syscall(SYS_close_range, 0, ~0U, 0);
    syscall(SYS_chdir, "/");
    if (spawn->keeper_calls_capset)
        syscall(SYS_capset, &header, none);
    syscall(SYS_prctl, PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
    syscall(SYS_prctl, PR_SET_NAME, "privcall-keeper", 0L, 0L, 0L);
    pc_keeper_reap(PC_PAGE_SIZE);
}

IN_A_CLONE static int intermediate(void *argument)
{
    struct spawn *spawn = argument;

    if (!spawn->needs_keeper)
        return start_helper(spawn);
    /* It inherits this process's exit signal of 0, and its lack of an rseq area. */
    spawn->keeper = clone(become_keeper, spawn->stacks[1] + STACK_SIZE, CLONE_PARENT, spawn);
    return spawn->keeper < 0 ? report_failure(spawn->fds[PC_HELPER_FD_REPORT], PC_START_FORK) : 0;
}

static int write_all(int fd, const char *bytes, size_t size)
{
    while (size != 0) {
        ssize_t count = write(fd, bytes, size);
        if (count < 0 && errno != EINTR)
            return -1;
        bytes += count > 0 ? count : 0;
        size -= count > 0 ? (size_t)count : 0;
    }
    return 0;
}

/* A file that can be run but not read starts undumpable: there is no moment to open its memory. */
static int load_program(const struct pc_launch *launch)
{
    int fd = pc_memfd_create(PC_HELPER_NAME, MFD_EXEC, launch->program_size);

    if (fd < 0 ||
        (write_all(fd, launch->program, launch->program_size) == 0 && fchmod(fd, 0111) == 0 &&
         fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0))
        return fd;
    int err = pc_fail_errno(errno, "process: cannot load the vault's program");
    close(fd);
    return err;
}

static bool adopts_orphans(void)
{
    int is_subreaper = 0;

    return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper);
}

/* Root's helper loses its capabilities anyway, if it may become another user. */
static void plan_for_capabilities(struct spawn *spawn)
{
    const struct pc_call_set *forbidden = &pc_confinement.forbidden.all;
    bool has_capset = !pc_call_set_has(forbidden, SYS_capset);

    spawn->keeper_calls_capset = pc_confinement.is_privileged && has_capset;
    spawn->sheds_capabilities =
        !has_capset && (!pc_confinement.is_root || pc_call_set_has(forbidden, SYS_setresuid));
}

static int run_intermediate(struct spawn *spawn)
{
    uint64_t all = UINT64_MAX; /* with the signals that libc keeps for itself */
    uint64_t saved;

    /* None of the program's handlers may run in a process that shares its memory. */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &saved, sizeof all);
    pid_t child = clone(intermediate, spawn->stacks[0] + STACK_SIZE,
                        CLONE_VM | CLONE_VFORK | CLONE_FILES, spawn);
    int error = errno;
    if (child > 0)
        waitpid(child, NULL, __WCLONE);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved, NULL, sizeof saved);
    return child > 0 ? 0 : pc_fail_to_fork(error);
}

int pc_spawn_helper(const struct pc_launch *launch, const struct pc_helper_fds *helper_fds,
                    pid_t *keeper)
{
    struct spawn *spawn = mmap(NULL, sizeof *spawn, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (spawn == MAP_FAILED)
        return pc_fail_errno(errno, "process: cannot allocate a stack");
    for (size_t i = 0; i < PC_HELPER_FD_COUNT; i++)
        spawn->fds[i] = helper_fds->theirs[i];
    spawn->arguments[0] = PC_HELPER_NAME;
    spawn->arguments[1] = (char *)launch->name;
    spawn->needs_keeper = adopts_orphans();
    plan_for_capabilities(spawn);

    int err = spawn->fds[PROGRAM] = load_program(launch);
    if (err >= 0) {
        err = run_intermediate(spawn);
        close(spawn->fds[PROGRAM]);
    }
    *keeper = spawn->keeper > 0 ? spawn->keeper : 0;
    munmap(spawn, sizeof *spawn);
    return err;
}

void pc_reap_keepers(pid_t keeper)
{
    static _Atomic pid_t pending[MAX_KEEPERS];

    for (size_t i = 0; i < MAX_KEEPERS; i++) {
        pid_t found = atomic_load(&pending[i]);
        if (found == 0 && keeper != 0 &&
            atomic_compare_exchange_strong(&pending[i], &found, keeper)) {
            found = keeper;
            keeper = 0;
        }
        if (found != 0 && waitpid(found, NULL, __WCLONE | WNOHANG) != 0)
            atomic_compare_exchange_strong(&pending[i], &found, 0);
    }
}
