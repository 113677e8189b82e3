/* Files. The monitor's descriptors share the program's table. To the program they seem closed. */
#include "regions/smap/monitor/monitor.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* Above what shells and daemons choose for dup2, and below the usual limit of 1024. */
#define FIRST_FILE 768

int pc_smap_move_file_up(int file)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    PC_SYSCALL(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, &limit);
    const rlim_t last_quarter = limit.rlim_cur - limit.rlim_cur / 4;
    const long moved = PC_SYSCALL(SYS_fcntl, file, F_DUPFD_CLOEXEC,
                                  last_quarter < FIRST_FILE ? last_quarter : FIRST_FILE);
    if (moved < 0)
        return file;
    PC_SYSCALL(SYS_close, file);
    return (int)moved;
}

/* The lowest of them from `first` on, or UINT32_MAX. */
static uint32_t next_own(const struct pc_smap_machine *machine, uint32_t first)
{
    uint32_t lowest = UINT32_MAX;

    for (unsigned i = 0; i < machine->thread_count + 2; i++) {
        uint32_t file = i == 0   ? machine->kvm
                        : i == 1 ? machine->vm
                                 : pc_smap_thread_at(machine, i - 2)->vcpu;
        if (file >= first && file < lowest)
            lowest = file;
    }
    return lowest;
}

bool pc_smap_owns_file(const struct pc_smap_machine *machine, uint64_t file)
{
    return (int)file >= 0 && next_own(machine, (uint32_t)file) == (uint32_t)file;
}

/* Under any name, /proc/PID/mem is the one writable file there that seeks to a negative offset. */
static bool is_memory(long file)
{
    const long far = -2 * (long)PC_SMAP_PAGE;
    struct statfs system = {0};
    struct stat status = {0};

    if (PC_SYSCALL(SYS_fstatfs, file, &system) == 0 && system.f_type != PROC_SUPER_MAGIC)
        return false;
    if (PC_SYSCALL(SYS_fstat, file, &status) == 0 && status.st_mode != (S_IFREG | 0600))
        return false;
    return PC_SYSCALL(SYS_lseek, file, far, SEEK_SET) == far;
}

/* That file would reach the zone, whatever its protection. */
long pc_smap_open(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const long file = pc_smap_syscall(number, arguments);

    (void)thread;
    if (file < 0 || !is_memory(file))
        return file;
    PC_SYSCALL(SYS_close, file);
    return -EACCES;
}

/* close, fcntl and the three kinds of dup. */
long pc_smap_use_file(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    if (pc_smap_owns_file(thread->machine, arguments[0]) ||
        ((number == SYS_dup2 || number == SYS_dup3) &&
         pc_smap_owns_file(thread->machine, arguments[1])))
        return -EBADF;
    return pc_smap_syscall(number, arguments);
}

/* A table that no other thread uses stays the machine's. */
static long unshare_files(struct pc_smap_thread *thread, long number, uint64_t a, uint64_t b,
                          uint64_t c)
{
    struct pc_smap_machine *machine = thread->machine;

    pc_smap_lock(machine);
    const long err = PC_SYSCALL(number, a, b, c);
    for (unsigned i = 0; err == 0 && i < machine->thread_count; i++) {
        const struct pc_smap_thread *other = pc_smap_thread_at(machine, i);

        if (other != thread && other->is_taken && !other->has_own_files)
            thread->has_own_files = true;
    }
    pc_smap_unlock(machine);
    return err;
}

long pc_smap_unshare(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    return arguments[0] & CLONE_FILES ? unshare_files(thread, number, arguments[0], 0, 0)
                                      : pc_smap_syscall(number, arguments);
}

long pc_smap_close_range(struct pc_smap_thread *thread, long number, uint64_t *arguments)
{
    const uint32_t last = (uint32_t)arguments[1];
    long err = (uint32_t)arguments[0] > last ? -EINVAL : 0;

    /* First on an empty range, since closing can sleep, and the lock must not be held then. */
    if (err == 0 && arguments[2] & CLOSE_RANGE_UNSHARE)
        err = unshare_files(thread, number, UINT32_MAX, UINT32_MAX, arguments[2]);
    for (uint64_t first = (uint32_t)arguments[0]; err == 0 && first <= last;) {
        uint64_t own = next_own(thread->machine, (uint32_t)first);

        if (own > first)
            err = PC_SYSCALL(number, first, own > last ? last : own - 1, arguments[2]);
        first = own + 1;
    }
    return err;
}
