/* Calls under a timer of random delay, so that in Bochs it strikes every instruction of the gates.
 */
#include "specimen.h"

#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>

#define USER_CS          0x33
#define LONG_SUM         (2499975000LL << 16)
#define LONGEST_DELAY_US 100

static volatile sig_atomic_t signals, frames_of_other_rings;

static void set_timer(void)
{
    static unsigned seed = 1;
    /* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): neither function takes a lock */
    const struct itimerval once = {.it_value.tv_usec = 1 + rand_r(&seed) % LONGEST_DELAY_US};
    unsigned long rounds = 1 + rand_r(&seed) % 64;

    setitimer(ITIMER_REAL, &once, NULL);
    /* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */
    __asm__ volatile("1: loop 1b" : "+c"(rounds)); /* the timer is coarser than an instruction */
}

static void count_signal(__attribute__((unused)) int signal,
                         __attribute__((unused)) siginfo_t *info, void *context)
{
    signals++;
    if ((((ucontext_t *)context)->uc_mcontext.gregs[REG_CSGSFS] & 0xffff) != USER_CS)
        frames_of_other_rings++;
    set_timer();
}

static void call_until(int last_signal, struct privcall_vault *vault,
                       int (*stub)(struct privcall_vault *, int64_t *), int64_t answer)
{
    while (signals < last_signal) {
        int64_t result = -1;

        if (stub(vault, &result) != 0)
            errx(1, "%s", privcall_error());
        if (result != answer)
            errx(1, "a wrong answer at signal %d", signals);
    }
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};
    struct privcall_vault *vault;

    if (privcall_open(&vault, &specimen_image, NULL) != 0 || privcall_lock(vault) != 0)
        errx(1, "%s", privcall_error());
    sigaction(SIGALRM, &action, NULL);
    set_timer();
    call_until(5000, vault, specimen_nothing, 0);
    /* A long call is resumed at each signal, and that is another way through the enter gate. */
    call_until(100000, vault, specimen_long_sum, LONG_SUM);
    signal(SIGALRM, SIG_IGN);
    printf("%s gave right answers under %d signals, %d of them in other rings\n",
           privcall_backend(vault), signals, frames_of_other_rings);
    privcall_close(vault);
    return 0;
}
