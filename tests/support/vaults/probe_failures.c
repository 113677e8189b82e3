/* Routines that fail with a text, or after a call that the sandbox refuses. */
#include <privcall/vault.h>

#include "probe_values.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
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

/* On ring and pkey, the gate calls a routine without arguments directly. */
PRIVCALL_DEFINE(fail_empty)
{
    if (empty_result != -ENOENT) {
        privcall_fail(EINVAL, "no arguments");
        (void)!chdir("/");
    }
    return empty_result;
}
