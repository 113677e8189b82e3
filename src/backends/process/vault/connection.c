#include "backends/process/vault/connection.h"

#include "backends/process/vault/filter.h"
#include "base/futex.h"
#include "base/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mman.h>

#define WATCHER_STACK_SIZE (16U << 10)

/*
 * The kernel finds each robust futex at one fixed distance from its list entry. The entries mirror
 * the slots, but in private memory: a list that the program could edit would steer the kernel's
 * reads and writes through the vault.
 */
struct futex_list {
    struct robust_list_head head;
    struct {
        _Alignas(sizeof(struct pc_slot)) struct robust_list link;
    } entries[PC_MAX_LANES + 1];
};

/* Mapped apart from the helper's data, since both are still in use while that is wiped. */
struct unwiped {
    _Alignas(16) char watcher_stack[WATCHER_STACK_SIZE];
    struct futex_list futexes;
    bool is_watching;
};

struct pc_channel *pc_channel;
static struct unwiped *unwiped;

static int map_unwiped(void)
{
    if (unwiped != NULL) /* the source's, or this copy's for an earlier process */
        munmap(unwiped, sizeof *unwiped);
    unwiped =
        mmap(NULL, sizeof *unwiped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (unwiped == MAP_FAILED)
        return errno;

    struct futex_list *futexes = &unwiped->futexes;
    futexes->head.list.next = &futexes->head.list;
    futexes->head.futex_offset =
        (long)((uintptr_t)&pc_channel->slots[0].reply_futex - (uintptr_t)&futexes->entries[0].link);
    return syscall(SYS_set_robust_list, &futexes->head, sizeof futexes->head) == 0 ? 0 : errno;
}

void *pc_connection_map_shared(int fd, size_t size)
{
    int seals = fcntl(fd, F_GET_SEALS);

    /* A file that could shrink would let the program crash the helper with SIGBUS. */
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || lseek(fd, 0, SEEK_END) != (off_t)size) {
        errno = EPROTO;
        return MAP_FAILED;
    }
    /* In two steps, or all of it would count against the limit where new pages are locked. */
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    /* This advice fails only for a locked page. */
    if (page == MAP_FAILED || (madvise(page, 1, MADV_DONTNEED) != 0 && munlock(page, 1) != 0))
        return MAP_FAILED;
    return mremap(page, 1, size, MREMAP_MAYMOVE);
}

size_t pc_connection_window_extra(void)
{
    for (uint32_t i = 0; i < privcall_routine_count; i++)
        for (unsigned j = 0; j < privcall_routine_table[i]->argument_count; j++)
            if (PRIVCALL_KIND_IS_PUBLIC(privcall_routine_table[i]->kinds[j]))
                return PC_PROCESS_WINDOW_EXTRA;
    return 0;
}

int pc_connection_map_channel(int fd)
{
    size_t size = pc_channel_size(pc_connection_window_extra());

    pc_channel = NULL;
    struct pc_channel *channel = pc_connection_map_shared(fd, size);
    if (channel == MAP_FAILED || madvise(channel, size, MADV_DONTFORK) != 0)
        return errno;
    close(fd);
    if (channel->version != PC_PROCESS_VERSION)
        return EPROTO;
    pc_channel = channel;
    return map_unwiped();
}

void pc_connection_register_reply_futex(uint32_t slot)
{
    struct futex_list *futexes = &unwiped->futexes;
    struct robust_list *link = &futexes->entries[slot].link;

    if (link->next == NULL) {
        link->next = futexes->head.list.next;
        atomic_signal_fence(memory_order_seq_cst); /* SIGKILL must find a whole list */
        futexes->head.list.next = link;
    }
    atomic_store(&pc_channel->slots[slot].reply_futex, (uint32_t)gettid());
}

static int move_fd(int fd, int place)
{
    if (dup3(fd, place, 0) < 0)
        return errno;
    close(fd);
    return 0;
}

int pc_connection_open_socket(int fd)
{
    return move_fd(fd, PC_FD_SOCKET);
}

/* Shares the first thread's libc state, so it makes bare system calls and nothing else. */
__attribute__((no_stack_protector)) static int end_with_the_program(void *unused)
{
    (void)unused;
    while (PC_SYSCALL(SYS_flock, PC_FD_LIVENESS_LOCK, LOCK_EX) == -EINTR)
        continue;
    if (pc_channel->is_standby != 0) /* its first thread is about to wipe it */
        PC_SYSCALL(SYS_nanosleep, &(struct timespec){.tv_sec = 3 * PC_POOL_POLL_MS / 1000});
    PC_SYSCALL(SYS_exit_group, 0);
    __builtin_unreachable();
}

int pc_connection_open_liveness_lock(int fd)
{
    /* Only a memfd has seals. To open a FIFO could take for ever. */
    int err = fcntl(fd, F_GET_SEALS) >= 0 ? move_fd(fd, PC_FD_TO_REOPEN) : EPROTO;

    if (err != 0)
        return err;
    long own = syscall(SYS_openat, AT_FDCWD, PC_REOPEN_PATH_ADDRESS, (long)O_RDONLY);
    if (own < 0)
        return errno;
    err = move_fd((int)own, PC_FD_LIVENESS_LOCK);
    if (err != 0)
        return err;
    /* The program's own description must go, or the helper would itself keep its lock alive. */
    return dup3(PC_FD_LIVENESS_LOCK, PC_FD_TO_REOPEN, 0) < 0 ? errno : 0;
}

int pc_connection_watch_liveness_lock(void)
{
    if (!unwiped->is_watching &&
        clone(end_with_the_program, unwiped->watcher_stack + WATCHER_STACK_SIZE,
              CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD, NULL) < 0)
        return errno;
    unwiped->is_watching = true;
    return 0;
}

bool pc_connection_is_watching(void)
{
    return unwiped->is_watching;
}

bool pc_connection_program_is_gone(void)
{
    return flock(PC_FD_LIVENESS_LOCK, LOCK_EX | LOCK_NB) == 0;
}

/*
 * The futex's value must change, or a caller that is about to sleep would miss the wake-up. And it
 * must change in the same system call as the wake-up: if the helper died between two, the kernel
 * would find no waiter to wake. tests/backends/process/model checks both.
 */
static void clear_and_wake(_Atomic uint32_t *reply_futex)
{
    const uint32_t clear_waiters = (uint32_t)(FUTEX_OP_ANDN | FUTEX_OP_OPARG_SHIFT) << 28 |
                                   (uint32_t)__builtin_ctz(FUTEX_WAITERS) << 12;

    syscall(SYS_futex, reply_futex, FUTEX_WAKE_OP, INT32_MAX, 0L, reply_futex, clear_waiters);
}

void pc_slot_reply(struct pc_slot *slot, enum pc_slot_state state)
{
    atomic_store(&slot->state, state);
    if ((atomic_load(&slot->reply_futex) & FUTEX_WAITERS) != 0)
        clear_and_wake(&slot->reply_futex);
}
