/* What the program may ask of the guard. Every argument may be an intruder's. */
#include "backends/pkey/guard/guard.h"

#define SA_RESTORER  0x04000000
#define CALLER_FLAGS (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)

__attribute__((section(".bss.seed"), used)) struct pc_guard_seed pc_seed;
_Atomic uint32_t pc_lock;

void pc_lock_take(void)
{
    while (atomic_exchange(&pc_lock, 1) != 0)
        PC_SYSCALL(SYS_sched_yield);
}

void pc_lock_release(void)
{
    atomic_store(&pc_lock, 0);
}

/* The kernel knows of no handler but the gate, so the program chooses only whether there is one. */
static long set_action(long number, uintptr_t handler, uint64_t flags)
{
    struct pc_action action = {handler, (flags & CALLER_FLAGS) | SA_SIGINFO | SA_RESTORER,
                               pc_config.restorer, UINT64_MAX};

    if (handler != (uintptr_t)SIG_DFL && handler != (uintptr_t)SIG_IGN)
        action.handler = (uintptr_t)pc_gate_signal;
    if ((int)number == SIGBUS && !pc_config.frames_ignore_keys)
        action.flags |= SA_ONSTACK;
    return PC_TRUSTED(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}

/* All threads share the stack: nothing reads a frame there, and the vault ends. See seats.c. */
static long admit(void)
{
    stack_t stack = {.ss_sp = pc_pointer_to(pc_at(PC_AT_CRASH_STACK)),
                     .ss_size = PC_CRASH_STACK_SIZE};

    return pc_config.frames_ignore_keys ? 0 : PC_TRUSTED(SYS_sigaltstack, &stack);
}

long pc_serve(long service, long a, long b, long c, long d, long e)
{
    switch (service) {
    case PC_SERVICE_SET_ACTION:
        return set_action(a, (uintptr_t)b, (uint64_t)c);
    case PC_SERVICE_ADMIT:
        return admit();
    case PC_SERVICE_ADD_CODE:
        return pc_code_add((uintptr_t)a, (size_t)b, (uintptr_t)c);
    case PC_SERVICE_REMAP:
        return pc_code_remap((uintptr_t)a, (size_t)b, (size_t)c, d, (uintptr_t)e);
    case PC_SERVICE_LOAD:
        return pc_vault_load((uintptr_t)a);
    case PC_SERVICE_STOP:
        return pc_vault_stop(PC_CAUSE_STOPPED);
    case PC_SERVICE_DESTROY:
        return a == 0 ? pc_vault_destroy() : pc_copy_destroy(a);
    case PC_SERVICE_DUPLICATE:
        return pc_copy_duplicate(a);
    case PC_SERVICE_BEQUEATH:
        return pc_copy_bequeath(a);
    case PC_SERVICE_ADOPT:
        return pc_copy_adopt(a);
    case PC_SERVICE_RUN:
        return pc_copy_run(a);
    default:
        return -ENOSYS;
    }
}
