/* Routines that fail with a text, or after a call that the sandbox refuses. */
#include <privcall/vault.h>

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic int64_t empty_result;

PRIVCALL_DEFINE(fail_with, int, code, privcall_in, text)
{
    return privcall_fail(code, "%s", text.data);
}

PRIVCALL_DEFINE(fail_with_number, int, number)
{
    return privcall_fail(EINVAL, "<%d>", number);
}

/* As a routine that recovers from a failure in a function of its own. */
PRIVCALL_DEFINE(say_and_give, privcall_file, text, int64_t, result)
{
    privcall_fail(EINVAL, "%s", text.data);
    return result;
}

PRIVCALL_DEFINE(set_empty_result, int64_t, result)
{
    empty_result = result;
    return 0;
}

/* As a library that keeps all signals from itself, and from the process. */
PRIVCALL_DEFINE(open_without_signals)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    (void)signal(SIGSYS, SIG_DFL);
    if (sigprocmask(SIG_SETMASK, &all, &before) != 0)
        return -errno;
    int error = open("/dev/null", O_RDONLY) < 0 ? errno : 0;
    return sigprocmask(SIG_SETMASK, &before, NULL) == 0 ? -error : -errno;
}

static sigjmp_buf after_probe;

static void end_probe(__attribute__((unused)) int number)
{
    siglongjmp(after_probe, open("/dev/null", O_RDONLY) < 0 ? errno : -1);
}

/* As a library that tries an instruction. It gives 1 if its signal mask has come back. */
PRIVCALL_DEFINE(try_bad_instruction)
{
    struct sigaction action = {.sa_handler = end_probe};
    sigset_t mask;

    sigfillset(&action.sa_mask);
    if (sigaction(SIGILL, &action, NULL) != 0 || sigaction(SIGTRAP, &action, NULL) != 0)
        return -errno;
    switch (sigsetjmp(after_probe, 1)) {
    case 0:
        __builtin_trap();
    case EACCES:
        sigprocmask(SIG_BLOCK, NULL, &mask);
        return sigismember(&mask, SIGTERM) && !sigismember(&mask, SIGILL);
    default:
        return -EPROTO;
    }
}

/* On ring and pkey, the gate calls a routine without arguments directly. */
PRIVCALL_DEFINE(fail_empty)
{
    if (empty_result != -ENOENT) {
        privcall_fail(EINVAL, "no arguments");
        (void)!fchdir(-1);
    }
    return empty_result;
}

/* The compiler is not told that memory may change, so it takes it that nothing was refused. */
PRIVCALL_DEFINE(refuse_inline_and_give, int, result)
{
#if defined __x86_64__
    long number = SYS_fchdir;
    __asm__ volatile("syscall" : "+a"(number) : "D"(-1) : "rcx", "r11");
#elif defined __i386__
    long number = SYS_fchdir;
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(-1));
#else
    register long number __asm__("x8") = SYS_fchdir;
    register long fd __asm__("x0") = -1;
    __asm__ volatile("svc 0" : "+r"(fd) : "r"(number));
#endif
    return result;
}

/* Goes round libc, which would read the pointers itself. */
PRIVCALL_DEFINE(change_signals_badly, long, number, bool, is_old_bad)
{
    unsigned long nothing[4] = {0};
    long first = number == SYS_rt_sigaction ? SIGUSR1 : SIG_BLOCK;
    long result = is_old_bad ? syscall(number, first, nothing, 8L, sizeof *nothing)
                             : syscall(number, first, 8L, NULL, sizeof *nothing);

    return result < 0 ? -errno : 0;
}
