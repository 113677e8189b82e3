/* What the program may ask of the guard. Every argument may be an intruder's. */
#include "backends/pkey/guard/guard.h"

#define SA_RESTORER  0x04000000
#define CALLER_FLAGS (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT)

/* The kernel's handler is always the signal gate. The program chooses only whether there is one. */
static long set_action(long number, uintptr_t handler, uint64_t flags)
{
    struct pc_action action = {handler, (flags & CALLER_FLAGS) | SA_SIGINFO | SA_RESTORER,
                               pc_config.restorer, UINT64_MAX};

    if (handler != (uintptr_t)SIG_DFL && handler != (uintptr_t)SIG_IGN)
        action.handler = (uintptr_t)pc_gate_signal;
    if ((int)number == SIGBUS && !pc_config.frames_ignore_keys)
        action.flags |= SA_ONSTACK;
    return PC_TRUSTED_SYSCALL(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask);
}

/* All threads can share this stack, since no frame on it is ever resumed. See lanes.c. */
static long set_crash_stack(void)
{
    stack_t stack = {.ss_sp = pc_pointer_to(pc_at(PC_AT_CRASH_STACK)),
                     .ss_size = PC_CRASH_STACK_SIZE};

    return pc_config.frames_ignore_keys ? 0 : PC_TRUSTED_SYSCALL(SYS_sigaltstack, &stack);
}

long pc_run_service(long service, long a, long b, long c, long d, long e)
{
    switch (service) {
    case PC_SERVICE_SET_ACTION:
        return set_action(a, (uintptr_t)b, (uint64_t)c);
    case PC_SERVICE_SET_CRASH_STACK:
        return set_crash_stack();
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
    case PC_SERVICE_PASS_TO_CHILD:
        return pc_copy_set_inherited(a, true);
    case PC_SERVICE_ADOPT:
        return pc_copy_set_inherited(a, false);
    case PC_SERVICE_RESTORE:
        return pc_copy_restore(a);
    default:
        return -ENOSYS;
    }
}
