/* What the helper's own user cannot do to it, and what it cannot do itself. */
#include "backends/process/helper.h"
#include "backends/process/vault/filter.h"
#include "cpu/cpu.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum access {
    BY_PTRACE = 1,
    BY_MEM = 2,
    BY_READV = 4,
    BY_MAPS = 8,
    BY_FD = 16,
    BY_ALL = 31
};

static bool opens(pid_t pid, const char *name)
{
    int fd = open(proc_path(pid, name), O_RDONLY);

    require(fd >= 0 || errno == EACCES || errno == EPERM);
    return fd >= 0 && close(fd) == 0;
}

static int ways_into(pid_t pid)
{
    char byte;
    struct iovec here = {&byte, 1};
    /* A bad address is noticed only once access has been granted. */
    bool may_read = process_vm_readv(pid, &here, 1, &here, 1, 0) == 1 || errno == EFAULT;

    return may_read * BY_READV | opens(pid, "mem") * BY_MEM | opens(pid, "maps") * BY_MAPS |
           opens(pid, "fd") * BY_FD | (ptrace(PTRACE_SEIZE, pid, 0, 0) == 0) * BY_PTRACE;
}

static void assert_closed_to_its_user(void)
{
    require(geteuid() != 0);
    call_side_by_side();
    for (const pid_t *thread = threads_of(helper_pid()); *thread; thread++)
        assert_int_equal(ways_into(*thread), 0);
}

TEST(an_ordinary_process_can_be_traced_and_read_by_its_user)
{
    pid_t control;

    IN_BACKGROUND (control)
        pause();
    assert_int_equal(ways_into(control), BY_ALL);
}

TEST(the_helper_cannot_be_traced_or_read_by_its_user)
{
    open_probe();
    assert_closed_to_its_user();
}

TEST(a_forked_copy_cannot_be_traced_or_read_by_its_user)
{
    open_probe();
    IN_CHILD ()
        assert_closed_to_its_user();
}

TEST(a_standby_cannot_be_traced_or_read_by_its_user)
{
    mark_offspring();
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    require(count_offspring() >= 2);
    for (const pid_t *pid = offspring(); *pid; pid++)
        assert_int_equal(ways_into(*pid), 0);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_closed_to_its_user();
}

TEST(a_child_made_by_a_raw_clone_cannot_use_the_vault)
{
    open_probe();
    ASK(set, 1);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        REFUSED(EOWNERDEAD, set, 2);
        /* Nor could it go round the library: it has none of the shared pages. */
        for (const struct mapping *mapping = mappings_of(getpid()); mapping->size; mapping++)
            require(mapping->access[3] != 's');
        close_vault();
        _exit(PASSED);
    }
    assert_passed(child);
    assert_int_equal(ASK(get), 1);
}

static void assert_filtered(void)
{
    call_side_by_side();
    for (const pid_t *thread = threads_of(helper_pid()); *thread; thread++) {
        assert_string_equal(status_of(*thread, "Seccomp"), "2");
        assert_string_equal(status_of(*thread, "NoNewPrivs"), "1");
        /* A container has a filter too, so the helper must have one more. */
        long inherited = strtol(status_of(getpid(), "Seccomp_filters"), NULL, 10);
        require(strtol(status_of(*thread, "Seccomp_filters"), NULL, 10) > inherited);
    }
}

TEST(every_thread_of_every_copy_runs_under_seccomp)
{
    open_probe();
    assert_filtered();
    IN_CHILD ()
        assert_filtered();
}

static bool is_denial(int code)
{
    return code == EPERM || code == EACCES || code == ENOSYS;
}

TEST(the_filter_denies_what_a_vault_does_not_need)
{
    const long self = getpid();
    /* Each is harmless with these arguments, and is not denied to the program. */
    const long calls[][4] = {
        {SYS_kill, self, 0},
        {SYS_tkill, self, 0},
        {SYS_pidfd_open, self},
        {SYS_process_vm_readv, self},
        {SYS_prctl, PR_SET_DUMPABLE, 1},
        {SYS_execve},
        {SYS_openat, AT_FDCWD},
        {SYS_unlinkat, AT_FDCWD},
        {SYS_mkdirat, AT_FDCWD},
        {SYS_chdir},
        {SYS_connect, -1},
        {SYS_bind, -1},
        {SYS_memfd_create},
        {SYS_eventfd2},
        {SYS_epoll_create1},
        {SYS_inotify_init1},
        {SYS_getpriority},
        {SYS_umask, 022},
        {SYS_munlock, 0, 4096},
        {SYS_munlockall},
        {SYS_setrlimit, RLIMIT_CORE},
        {SYS_ioctl, -1},
        {SYS_getcwd},
        {SYS_shmat, -1},
    };

    open_probe();
    for (size_t i = 0; i < COUNT(calls); i++) {
        const long *call = calls[i];
        int err = probe_system_call(vault, NULL, call[0], call[1], call[2], call[3], 0, 0);

        require(syscall(call[0], call[1], call[2], call[3], 0L, 0L, 0L) >= 0 || !is_denial(errno));
        if (!is_denial(-err))
            fail_msg("system call %ld gave %d in the vault", call[0], err);
    }
    assert_closed_to_its_user();
}

/* The filter lets the vault open whatever path is in that page. On Arm, a tag hides the address. */
TEST(a_vault_cannot_change_the_page_with_the_path_that_it_may_open)
{
    const long tags[] = {0, PC_CPU_HAS_ADDRESS_TAGS ? 1L << 56 : 0};
    const long calls[][2] = {
        {SYS_mprotect, PROT_READ | PROT_WRITE}, {SYS_madvise, MADV_DONTNEED}, {SYS_munmap}};

    open_probe();
    for (size_t i = 0; i < COUNT(tags); i++) {
        const long page = (long)PC_REOPEN_PATH_ADDRESS | tags[i];

        require(syscall(SYS_mmap, PC_REOPEN_PATH_ADDRESS, 1L, PROT_READ,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1L, 0L) > 0);
        for (size_t j = 0; j < COUNT(calls); j++) {
            require(syscall(calls[j][0], page, 1L, calls[j][1]) == 0);
            REFUSED(ENOSYS, system_call, calls[j][0], page, 1, calls[j][1], 0, 0);
        }
    }
}

TEST(a_vault_cannot_signal_its_program)
{
    sigset_t signals;

    require(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGUSR1) == 0);
    require(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    open_probe();
    /* abort() makes this call, so it may end the vault. */
    require(probe_system_call(vault, NULL, SYS_tgkill, getpid(), gettid(), SIGUSR1, 0, 0) < 0);
    require(sigpending(&signals) == 0 && !sigismember(&signals, SIGUSR1));
    require(tgkill(getpid(), gettid(), SIGUSR1) == 0);
    require(sigpending(&signals) == 0 && sigismember(&signals, SIGUSR1));
}

static bool crash_leaves_a_core(bool in_vault)
{
    pid_t child;

    IN_BACKGROUND (child) {
        allow_core_dumps();
        if (!in_vault)
            dump_core();
        open_probe();
        pid_t helper = helper_pid();
        REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
        assert_eventually(has_ended(helper));
    }
    if (in_vault)
        assert_passed(child);
    else
        assert_dumped_core(child);
    return count_entries(".") > 0;
}

TEST(the_helper_leaves_no_core_dump, CORE_DUMP)
{
    require(chdir(scratch_folder()) == 0);
    require(!crash_leaves_a_core(true));
    require(crash_leaves_a_core(false));
}
