/* Every system call of a vault comes here, and none reaches the kernel's own table. */
#include "backends/ring/vault/runtime.h"

#include "backends/refusals.h"
#include "base/macros.h"

#include <errno.h>
#include <linux/net.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MEMORY_LIMIT (1U << 30)

static bool uses_files_or_network(uint32_t number)
{
    static const uint16_t numbers[] = {
        SYS_open,       SYS_openat,     SYS_openat2,    SYS_creat,        SYS_access,
        SYS_faccessat,  SYS_faccessat2, SYS_stat64,     SYS_lstat64,      SYS_fstat64,
        SYS_fstatat64,  SYS_statx,      SYS_readlink,   SYS_readlinkat,   SYS_mkdir,
        SYS_mkdirat,    SYS_rmdir,      SYS_unlink,     SYS_unlinkat,     SYS_rename,
        SYS_renameat,   SYS_renameat2,  SYS_link,       SYS_symlink,      SYS_chdir,
        SYS_getcwd,     SYS_chmod,      SYS_truncate,   SYS_truncate64,   SYS_execve,
        SYS_socketcall, SYS_socket,     SYS_socketpair, SYS_connect,      SYS_bind,
        SYS_sendto,     SYS_pipe,       SYS_pipe2,      SYS_memfd_create,
    };

    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

/* The module waits for the file in the read or write itself. */
static int32_t poll_files(struct pollfd *files, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        files[i].revents = files[i].events;
    return (int32_t)count;
}

/* qsort asks, and does not look for an error. */
static int32_t describe_machine(struct sysinfo *machine)
{
    *machine = (struct sysinfo){.totalram = MEMORY_LIMIT, .mem_unit = 1};
    return 0;
}

static int32_t fill_randomly(uint32_t address, uint32_t size)
{
    uint32_t done = 0;

    while (done < size) {
        int32_t count = pc_service(PC_SERVICE_RANDOM, address + done, size - done, 0, 0);
        if (count >= 0)
            done += (uint32_t)count;
        else if (count != -EINTR)
            return count;
    }
    return (int32_t)size;
}

static int32_t die(uint32_t cause)
{
    return cause == 0 ? 0 : pc_service(PC_SERVICE_DIE, cause, 0, 0, 0);
}

static int32_t emulate_memory_or_file(const struct pc_registers *r)
{
    switch (r->eax) {
    case SYS_brk:
        return pc_ring_brk(r->ebx);
    case SYS_mmap2:
        return pc_ring_mmap(r->ebx, r->ecx, r->edx, r->esi);
    case SYS_munmap:
        return pc_service(PC_SERVICE_UNMAP, r->ebx, r->ecx, 0, 0);
    case SYS_mprotect:
        return r->edx & PROT_EXEC ? -EACCES
                                  : pc_service(PC_SERVICE_PROTECT, r->ebx, r->ecx, r->edx, 0);
    case SYS_madvise:
        return pc_ring_madvise(r->ebx, r->ecx, r->edx);
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
        return 0;
    case SYS_read:
        return pc_service(PC_SERVICE_READ, r->ebx - PC_FIRST_FILE, r->ecx, r->edx, 0);
    case SYS_write:
        return pc_service(PC_SERVICE_WRITE, r->ebx - PC_FIRST_FILE, r->ecx, r->edx, 0);
    case SYS_close:
        return pc_service(PC_SERVICE_CLOSE, r->ebx - PC_FIRST_FILE, 0, 0, 0);
    case SYS_poll:
        return poll_files(pc_pointer_to(r->ebx), r->ecx);
    default:
        return uses_files_or_network(r->eax) ? -EACCES : -ENOSYS;
    }
}

static int32_t emulate(const struct pc_registers *r)
{
    switch (r->eax) {
    case SYS_futex:
    case SYS_futex_time64:
        return pc_ring_futex(r, r->eax == SYS_futex_time64);
    case SYS_clock_gettime:
    case SYS_clock_gettime64:
        return pc_ring_clock_gettime(r->ebx, r->ecx, r->eax == SYS_clock_gettime64);
    case SYS_clock_nanosleep:
    case SYS_clock_nanosleep_time64:
        return pc_ring_clock_nanosleep(r->ebx, r->ecx, r->edx,
                                       r->eax == SYS_clock_nanosleep_time64);
    case SYS_getrandom:
        return fill_randomly(r->ebx, r->ecx);
    case SYS_sysinfo:
        return describe_machine(pc_pointer_to(r->ebx));
    case SYS_clone:
        return pc_ring_clone(r);
    case SYS_set_thread_area:
        return pc_ring_set_thread_area(r->ebx);
    case SYS_set_tid_address:
        return pc_ring_thread_id(0);
    case SYS_getpid:
    case SYS_gettid:
        return getpid();
    case SYS_sched_yield:
    case SYS_rt_sigprocmask:
        return 0;
    case SYS_kill:
        return die(r->ecx);
    case SYS_tgkill:
        return die(r->edx);
    case SYS_exit:
    case SYS_exit_group:
        return die(PC_RING_EXITED + (r->ebx & UINT8_MAX));
    default:
        return emulate_memory_or_file(r);
    }
}

bool pc_ring_has_tls;

int32_t pc_ring_emulate(const struct pc_registers *r)
{
    bool is_socket = r->eax == SYS_socketcall && r->ebx == SYS_SOCKET;
    int32_t result = emulate(r);

    /* The errno of a read or a write is the file's own. */
    if ((result == -EACCES || result == -ENOSYS) && r->eax != SYS_read && r->eax != SYS_write &&
        pc_ring_has_tls)
        pc_note_refused_system_call(is_socket ? SYS_socket : (long)r->eax, (long)r->ebx);
    return result;
}
