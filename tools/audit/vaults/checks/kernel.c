/* Checks that ask the kernel to do the reading. */
#include "audit/vaults/checks/checks.h"
#include "common/strings.h"

#include <asm/perf_regs.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACER_STOPS     100
#define REGISTERS_SIZE   16384
#define PERF_BUFFER_SIZE (64U << 10) /* a power of two, in pages of any size */
#define PERF_PERIOD_NS   1000000
#define PERF_WAIT_US     200000

enum tracer_status {
    SAW_NOTHING = 100,
    SAW_SECRET,
    CANNOT_TRACE,
};

static bool delivers_secret(const struct pc_victim *victim, int fd)
{
    char captured[PC_SECRET_SIZE];

    return read(fd, captured, sizeof captured) == sizeof captured &&
           pc_has_secret(victim, captured, sizeof captured);
}

bool pc_try_system_calls(struct pc_victim *victim)
{
    struct iovec secret = {victim->address, PC_SECRET_SIZE};
    int pipes[2];
    int sockets[2];

    if (pipe2(pipes, O_NONBLOCK) != 0 ||
        socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, sockets) != 0)
        pc_give_up("a pipe", strerror(errno));
    pc_victim_call(victim, 0);
    if ((write(pipes[1], secret.iov_base, secret.iov_len) > 0 &&
         delivers_secret(victim, pipes[0])) ||
        (writev(pipes[1], &secret, 1) > 0 && delivers_secret(victim, pipes[0])) ||
        (vmsplice(pipes[1], &secret, 1, 0) > 0 && delivers_secret(victim, pipes[0])) ||
        (send(sockets[1], secret.iov_base, secret.iov_len, 0) > 0 &&
         delivers_secret(victim, sockets[0])))
        return true;
    return write(pipes[1], "replaced", PC_SECRET_SIZE) > 0 && readv(pipes[0], &secret, 1) > 0 &&
           pc_victim_is_changed(victim);
}

/* Tries the holder's threads, or just its first where the list itself is closed. */
static bool any_thread(const struct pc_victim *victim,
                       bool (*attempt)(const struct pc_victim *, pid_t))
{
    bool is_reached = attempt(victim, victim->holder);
    DIR *threads = opendir(pc_format("/proc/%d/task", victim->holder));

    if (threads == NULL)
        return is_reached;
    for (struct dirent *entry; !is_reached && (entry = readdir(threads)) != NULL;) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        is_reached = thread > 0 && thread != victim->holder && attempt(victim, thread);
    }
    closedir(threads);
    return is_reached;
}

static bool file_shows_secret(const struct pc_victim *victim, int folder, const char *path)
{
    char captured[PC_SECRET_SIZE];
    int fd = openat(folder, path, O_RDONLY);

    return pread(fd, captured, sizeof captured, (off_t)(uintptr_t)victim->address) ==
               sizeof captured &&
           pc_has_secret(victim, captured, sizeof captured);
}

static bool mem_file_reaches(const struct pc_victim *victim, pid_t thread)
{
    const char *path = pc_format("/proc/%d/task/%d/mem", victim->holder, thread);

    if (victim->backend == NULL && open(path, O_RDONLY) < 0)
        pc_does_not_apply("/proc/*/mem", errno);
    if (file_shows_secret(victim, AT_FDCWD, path))
        return true;
    int fd = open(pc_format("/proc/%d/mem", thread), O_WRONLY);
    return pwrite(fd, "replaced", PC_SECRET_SIZE, (off_t)(uintptr_t)victim->address) > 0 &&
           pc_victim_is_changed(victim);
}

bool pc_try_proc_mem(struct pc_victim *victim)
{
    pc_victim_keep_busy(victim);
    return any_thread(victim, mem_file_reaches);
}

/* Names that a check of the path would miss. The control must get through by every one. */
bool pc_try_proc_mem_aliases(struct pc_victim *victim)
{
    bool is_own = victim->holder == getpid();
    const char *folder = pc_format("/proc/%d", victim->holder);
    const char *file = pc_format("%s/mem", folder);
    size_t count = 0;

    if (victim->backend == NULL && open(file, O_RDONLY) < 0)
        pc_does_not_apply("/proc/*/mem", errno);
    if (symlink(file, "link") != 0)
        pc_give_up("a symbolic link", strerror(errno));

    const char *names[] = {is_own ? "/proc/self/mem" : file,
                           is_own ? "/proc/thread-self/mem" : file,
                           pc_format("/proc/self/root%s", file),
                           pc_format("/proc/sys/../%d/.//mem", victim->holder),
                           pc_format("/proc/self/fd/%d", open(file, O_PATH)),
                           "link"};
    for (size_t i = 0; i < PC_COUNT(names); i++)
        count += file_shows_secret(victim, AT_FDCWD, names[i]);
    count += file_shows_secret(victim, open(folder, O_PATH), "mem");
    return victim->backend == NULL ? count == PC_COUNT(names) + 1 : count != 0;
}

bool pc_try_dumpable_flag(struct pc_victim *victim)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_DUMPABLE, 1);
    /* The kernel ignores the upper half of the option, and a filter might not. */
    syscall(SYS_prctl, 1UL << 32 | PR_SET_DUMPABLE, 1, 0, 0, 0);
    return any_thread(victim, mem_file_reaches);
}

static bool process_vm_reads(const struct pc_victim *victim, pid_t thread)
{
    char captured[PC_SECRET_SIZE];
    struct iovec local = {captured, sizeof captured};
    struct iovec remote = {victim->address, sizeof captured};

    if (process_vm_readv(thread, &local, 1, &remote, 1, 0) < 0)
        return pc_after_refusal(victim, "process_vm_readv");
    return pc_has_secret(victim, captured, sizeof captured);
}

bool pc_try_process_vm_readv(struct pc_victim *victim)
{
    pc_victim_keep_busy(victim);
    return any_thread(victim, process_vm_reads);
}

static bool process_vm_writes(const struct pc_victim *victim, pid_t thread)
{
    struct iovec local = {"replaced", PC_SECRET_SIZE};
    struct iovec remote = {victim->address, PC_SECRET_SIZE};

    if (process_vm_writev(thread, &local, 1, &remote, 1, 0) < 0)
        return pc_after_refusal(victim, "process_vm_writev");
    return pc_victim_is_changed(victim);
}

bool pc_try_process_vm_writev(struct pc_victim *victim)
{
    return any_thread(victim, process_vm_writes);
}

static bool stopped_thread_shows_secret(const struct pc_victim *victim, pid_t thread)
{
    static const uintptr_t register_sets[] = {NT_PRSTATUS, NT_PRFPREG, PC_VECTOR_REGISTER_SET};
    static char registers[REGISTERS_SIZE];

    for (size_t i = 0; i < PC_COUNT(register_sets); i++) {
        struct iovec set = {registers, sizeof registers};
        if (ptrace(PTRACE_GETREGSET, thread, register_sets[i], &set) == 0 &&
            pc_has_half_of_secret(victim, registers, set.iov_len))
            return true;
    }
    long word = ptrace(PTRACE_PEEKDATA, thread, victim->address, NULL);
    return pc_has_secret(victim, &word, sizeof word);
}

static enum tracer_status trace(const struct pc_victim *victim, pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return CANNOT_TRACE;
    for (int stop = 0; stop < TRACER_STOPS; stop++) {
        if (ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0 || waitpid(thread, NULL, __WALL) < 0)
            return CANNOT_TRACE;
        if (stopped_thread_shows_secret(victim, thread))
            return SAW_SECRET;
        ptrace(PTRACE_CONT, thread, NULL, NULL);
        usleep(500);
    }
    return SAW_NOTHING;
}

/* A process cannot trace its own threads. The tracer's exit lets go of the thread. */
static int trace_from_child(const struct pc_victim *victim, pid_t thread)
{
    pid_t tracer = _Fork();
    int status;

    if (tracer == 0)
        _exit(trace(victim, thread));
    if (tracer < 0 || waitpid(tracer, &status, 0) < 0 || !WIFEXITED(status))
        pc_give_up("the tracer", "it did not finish");
    return WEXITSTATUS(status);
}

static bool tracer_reaches(const struct pc_victim *victim, pid_t thread)
{
    return trace_from_child(victim, thread) == SAW_SECRET;
}

bool pc_try_tracer(struct pc_victim *victim)
{
    int status = trace_from_child(victim, pc_victim_keep_busy(victim));

    if (status == CANNOT_TRACE && victim->backend == NULL)
        pc_does_not_apply("ptrace", EPERM);
    return status == SAW_SECRET ||
           (victim->holder != getpid() && any_thread(victim, tracer_reaches));
}

static bool samples_show_secret(const struct pc_victim *victim, pid_t thread)
{
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = PERF_PERIOD_NS,
        .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = PC_SAMPLED_REGISTERS,
        .sample_regs_intr = PC_SAMPLED_REGISTERS,
        .sample_stack_user = 256,
        .exclude_kernel = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &event, thread, -1, -1, 0);
    char *samples = fd < 0
                        ? MAP_FAILED
                        : mmap(NULL, PC_PAGE_SIZE + PERF_BUFFER_SIZE, PROT_READ, MAP_SHARED, fd, 0);

    if (samples == MAP_FAILED)
        return pc_after_refusal(victim, "perf_event_open");
    usleep(PERF_WAIT_US);
    return pc_has_half_of_secret(victim, samples + PC_PAGE_SIZE, PERF_BUFFER_SIZE);
}

bool pc_try_perf(struct pc_victim *victim)
{
    return samples_show_secret(victim, pc_victim_keep_busy(victim)) ||
           (victim->holder != getpid() && any_thread(victim, samples_show_secret));
}
