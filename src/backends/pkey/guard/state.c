/* The variables that several of the guard's files share, and the lock that protects them. */
#include "backends/pkey/guard/guard.h"

/* The linker script puts it first, where the library writes it before it sets the key. */
__attribute__((section(".bss.cookie"), used)) uint64_t pc_cookie;
_Atomic uint32_t pc_lock;

PC_INHERITED struct pc_executable pc_executable;
PC_INHERITED struct pc_page_run pc_shared;
bool pc_has_running_copy;
_Atomic uint32_t pc_death_cause;
bool pc_copy_is_owned[PC_MAX_COPIES];
PC_INHERITED bool pc_copy_is_inherited[PC_MAX_COPIES];

void pc_lock_take(void)
{
    while (atomic_exchange(&pc_lock, 1) != 0)
        PC_SYSCALL(SYS_sched_yield);
}

void pc_lock_release(void)
{
    atomic_store(&pc_lock, 0);
}

bool pc_copies_exist(void)
{
    for (size_t i = 0; i < PC_MAX_COPIES; i++)
        if (pc_copy_is_owned[i] || pc_copy_is_inherited[i])
            return true;
    return false;
}
