/* What every part of the monitor needs: its lock, its threads, and a way to give up. */
#include "regions/smap/monitor/monitor.h"

#include <linux/futex.h>
#include <unistd.h>

#define GAVE_UP 127 /* the exit status */

enum {
    UNLOCKED,
    LOCKED,
    HAS_WAITERS,
};

_Static_assert(PC_SMAP_AT_THREAD + sizeof(struct pc_smap_thread) <= PC_SMAP_BLOCK_SIZE, "it fits");

struct pc_smap_thread *pc_smap_thread_at(const struct pc_smap_machine *machine, unsigned number)
{
    return (void *)(machine->zone + PC_SMAP_AT_THREADS + number * PC_SMAP_BLOCK_SIZE +
                    PC_SMAP_AT_THREAD);
}

void pc_smap_lock(struct pc_smap_machine *machine)
{
    int expected = UNLOCKED;

    if (!atomic_compare_exchange_strong(&machine->lock, &expected, LOCKED))
        while (atomic_exchange(&machine->lock, HAS_WAITERS) != UNLOCKED)
            PC_SYSCALL(SYS_futex, &machine->lock, FUTEX_WAIT_PRIVATE, HAS_WAITERS);
}

void pc_smap_unlock(struct pc_smap_machine *machine)
{
    if (atomic_exchange(&machine->lock, UNLOCKED) == HAS_WAITERS)
        PC_SYSCALL(SYS_futex, &machine->lock, FUTEX_WAKE_PRIVATE, 1);
}

/* For when the program cannot run another instruction, and so cannot be told. */
void pc_smap_end_with(const char *message, size_t size)
{
    PC_SYSCALL(SYS_write, STDERR_FILENO, message, size);
    for (;;)
        PC_SYSCALL(SYS_exit_group, GAVE_UP);
}
