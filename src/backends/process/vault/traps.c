/*
 * The kernel has skipped a trapped call already, so no refusal depends on this file. But it kills a
 * thread that traps while SIGSYS is blocked, and libraries do block all signals. So the calls that
 * could block SIGSYS, or replace its handler, are made here without that part.
 */
#include "backends/process/vault/traps.h"

#include "backends/process/vault/filter.h"
#include "backends/refusals.h"
#include "base/page.h"
#include "base/system_call.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#define SYS_SECCOMP 1 /* the si_code of a trapped system call */
#define SIGSYS_BIT  (1UL << (SIGSYS - 1))
#define NO_HOW      (SIG_SETMASK + 1)

#define ARGUMENT(index) ((uintptr_t)PC_CPU_ARGUMENT(context->uc_mcontext, index))

struct kernel_action {
    uintptr_t handler, flags, restorer;
    unsigned long mask;
};

/* A fault in the handler would kill the helper. The kernel reads a mask before it checks `how`. */
static bool is_readable(uintptr_t word)
{
    return PC_SYSCALL(SYS_rt_sigprocmask, NO_HOW, word, NULL, sizeof(unsigned long)) != -EFAULT;
}

/* The mask in the context takes effect when the handler returns. */
static long change_mask(ucontext_t *context)
{
    unsigned long *mask = &context->uc_sigmask.__val[0];
    unsigned long *old = pc_pointer_to(ARGUMENT(2));

    if (ARGUMENT(3) != sizeof *mask)
        return -EINVAL;
    if (!is_readable(ARGUMENT(1)))
        return -EFAULT;
    unsigned long wanted = *(const unsigned long *)pc_pointer_to(ARGUMENT(1));
    /* This finds out whether `old` can be written, but gives the handler's own mask. */
    if (old != NULL && PC_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, NULL, old, sizeof *old) != 0)
        return -EFAULT;
    if (old != NULL)
        *old = *mask;
    *mask = (ARGUMENT(0) == SIG_BLOCK ? *mask | wanted : wanted) & ~SIGSYS_BIT;
    return 0;
}

static long change_action(const ucontext_t *context)
{
    if (!is_readable(ARGUMENT(1)) ||
        !is_readable(ARGUMENT(1) + offsetof(struct kernel_action, mask)))
        return -EFAULT;
    struct kernel_action action = *(const struct kernel_action *)pc_pointer_to(ARGUMENT(1));
    action.mask &= ~SIGSYS_BIT;
    return PC_SYSCALL(SYS_rt_sigaction, ARGUMENT(0), (int)ARGUMENT(0) != SIGSYS ? &action : NULL,
                      ARGUMENT(2), ARGUMENT(3), PC_CHECKED_ACTION);
}

static long answer(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_syscall == SYS_rt_sigprocmask)
        return change_mask(context);
    if (info->si_syscall == SYS_rt_sigaction)
        return change_action(context);
    pc_note_refused_system_call(info->si_syscall, (long)ARGUMENT(0));
    return -info->si_errno;
}

/* A SIGSYS from any other sender must not change a register of a running routine. */
bool pc_trap_answer(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_code != SYS_SECCOMP || (info->si_errno != EACCES && info->si_errno != ENOSYS) ||
        (uintptr_t)info->si_call_addr != (uintptr_t)PC_CPU_NEXT_INSTRUCTION(context->uc_mcontext))
        return false;
    PC_CPU_RESULT(context->uc_mcontext) = answer(info, context);
    return true;
}
