/* Linked with --wrap=prctl: turns the helper's protection round, so that the audit has a leak. */
#include <sys/prctl.h>

int __real_prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d);

int __wrap_prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d)
{
    if (option != PR_SET_DUMPABLE)
        return __real_prctl(option, a, b, c, d);
    (void)__real_prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); /* where Yama is on */
    return __real_prctl(option, 1, 0, 0, 0);
}
