#include "backends/process/vault/crash.h"

#include "backends/process/vault/connection.h"
#include "backends/process/vault/traps.h"
#include "cpu/cpu.h"

#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static void handle_fault(int number, siginfo_t *info, void *context)
{
    if (number == SIGSYS && pc_trap_answer(info, context))
        return;
    /* The filter traps raise(), whose signal is the one to report. */
    if (number == SIGSYS && info->si_syscall == SYS_tgkill) {
        long raised = (long)PC_CPU_ARGUMENT(((ucontext_t *)context)->uc_mcontext, 2);
        number = raised > 0 && raised < NSIG ? (int)raised : SIGSYS;
    }
    if (pc_channel != NULL)
        atomic_store(&pc_channel->crash_signal, (uint32_t)number);
    _exit(128 + number);
}

void pc_crash_install_handlers(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigset_t blocked;

    sigfillset(&action.sa_mask);
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        sigaction(faults[i], &action, NULL);
        sigdelset(&blocked, faults[i]);
    }
    /* Copies are this process's children, and nobody needs their status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

void pc_crash_use_stack(void *stack)
{
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = PC_SIGNAL_STACK_SIZE}, NULL);
}
