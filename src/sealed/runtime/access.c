/* An access to a sealed field on x86-64: one call to the vault that has the keys. */
#include "access.h"

#include "form.h"
#include "host/watch.h"
#include "sealed_keys.h"
#include "signals.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MESSAGE_SIZE 768

/* How long a handler in another thread has to end the program, once the vault is given up. */
#define GRACE_S 1

static pthread_once_t started = PTHREAD_ONCE_INIT;
static struct privcall_vault *vault;
static char why_no_vault[MESSAGE_SIZE];
static _Thread_local struct pc_sealed_hold fork_hold;

/* The vault takes no calls while it is copied. These run outside libprivcall's own handlers. */
static void before_fork(void)
{
    pc_sealed_hold_signals(&fork_hold, false);
}

static void after_fork(void)
{
    pc_sealed_release_signals(&fork_hold);
}

/* Always `process`: a program can have one vault only on the others, and that is left to it. */
static void start(void)
{
    const struct privcall_options options = {.size = sizeof options, .backends = "process"};
    const char *why = NULL;

    pc_watch_waits(pc_sealed_keeps_waiting);
    if (pthread_atfork(before_fork, after_fork, after_fork) != 0)
        why = "no memory for the fork handlers";
    else if (privcall_open(&vault, &sealed_keys_image, &options) != 0 ||
             sealed_keys_make_keys(vault, NULL) != 0 || privcall_lock(vault) != 0)
        why = privcall_error();
    if (why != NULL) {
        (void)snprintf(why_no_vault, sizeof why_no_vault, "%s", why);
        privcall_close(vault);
        vault = NULL;
    }
}

/*
 * Unless an access has come sooner. Later, the program may have forked, shut itself in a sandbox,
 * or be in a signal handler. A failure matters only once there is an access.
 */
__attribute__((constructor)) static void start_on_load(void)
{
    int saved_errno = errno;
    struct pc_sealed_hold hold;

    pc_sealed_hold_signals(&hold, false);
    pthread_once(&started, start);
    pc_sealed_release_signals(&hold);
    errno = saved_errno;
}

/* No handler of the program's runs: one that carried on would give an intruder another guess. */
__attribute__((noinline, format(printf, 1, 2))) static _Noreturn void stop(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    (void)dprintf(STDERR_FILENO, "privcall: %s\n", message);
    (void)signal(SIGABRT, SIG_DFL);
    abort();
}

/* Lets the signal in. If the program outlives that, it still cannot go on without the value. */
static _Noreturn void end_by_signal(int number, const struct pc_sealed_hold *hold)
{
    struct timespec grace = {.tv_sec = GRACE_S};
    sigset_t others;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pc_sealed_release_signals(hold);
    sigfillset(&others);
    pthread_sigmask(SIG_SETMASK, &others, NULL);
    nanosleep(&grace, NULL);
    (void)dprintf(STDERR_FILENO,
                  "privcall: sealed fields cannot reach their vault: it did not answer, and signal "
                  "%d was waiting\n",
                  number);
    (void)signal(number, SIG_DFL);
    sigdelset(&others, number);
    pthread_sigmask(SIG_SETMASK, &others, NULL);
    (void)raise(number);
    _exit(128 + number); /* init is not ended by a signal of its own */
}

/*
 * Gives false if the vault was given up for a signal. Not inlined, so that every copy of the value
 * is in what pc_sealed_wipe() clears.
 */
__attribute__((noinline)) static bool call_vault(struct pc_sealed_access *access, bool is_unseal)
{
    size_t size = sizeof access->word;
    int64_t is_intact;

    int err = (is_unseal ? sealed_keys_unseal : sealed_keys_seal)(
        vault, &is_intact, access->word, access->tweak, access->form, &access->word, &size);
    if (err != 0 && pc_sealed_ending_signal() != 0)
        return false;
    if (err != 0)
        stop("sealed fields cannot reach their vault: %s", privcall_error());
    if (!is_intact)
        stop("sealed field %s was tampered with: it was overwritten, moved, or never set",
             access->field != NULL ? access->field : "(unnamed)");
    return true;
}

void pc_sealed_access(struct pc_sealed_access *access, bool is_unseal)
{
    int saved_errno = errno;
    struct pc_sealed_form form;
    struct pc_sealed_hold hold;

    pc_sealed_hold_signals(&hold, true);
    pthread_once(&started, start);
    if (vault == NULL)
        stop("sealed fields cannot start their vault: %s", why_no_vault);
    if (!pc_sealed_read_form(access->form, &form))
        stop("an access to a sealed field has the unknown form %#x; build the program with the "
             "plug-in that came with this library",
             access->form);
    bool is_done = call_vault(access, is_unseal);
    pc_sealed_wipe();
    if (!is_done) {
        explicit_bzero(access, sizeof *access);
        end_by_signal(pc_sealed_ending_signal(), &hold);
    }
    pc_sealed_release_signals(&hold);
    errno = saved_errno;
}
