/* What a traced program tells fail_one.c, through a system call that Linux does not have. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SYS_mark 511

enum mark {
    MARK_START,      /* calls may be made to fail from here on */
    MARK_STOP,       /* and no longer */
    MARK_ALLOCATION, /* stands for a malloc */
    MARK_ALONE,      /* waits until every other process has ended */
};

/* False if the tracer has made it fail. */
static inline bool mark(enum mark which)
{
    int saved = errno;

    if (syscall(SYS_mark, (long)which) < 0 && errno == ENOMEM)
        return false;
    errno = saved;
    return true;
}
