#include "backends/refusals.h"

#include "vault/failure.h"

#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A library that gives up often prints why, and that must not hide the call that it gave up for. */
static bool is_printing(long number, int fd)
{
    switch (number) {
#ifdef __i386__
    case SYS_fstat64:
    case SYS_fstatat64:
#else
    case SYS_fstat:
    case SYS_newfstatat:
#endif
    case SYS_statx:
    case SYS_dup: /* as perror() does */
    case SYS_ioctl:
    case SYS_write:
    case SYS_writev:
        return fd == STDOUT_FILENO || fd == STDERR_FILENO;
    default:
        return false;
    }
}

static const char *name_of(long number)
{
    const char *name = pc_system_call_names;

    if (number < 0 || number >= pc_system_call_count)
        return "";
    while (number-- > 0)
        name += strlen(name) + 1;
    return name;
}

void pc_note_refused_system_call(long number, long first_argument)
{
    const char *name = name_of(number);

    if (!is_printing(number, (int)first_argument))
        pc_failure_note_refusal(*name != '\0' ? name : "one with an unknown number");
}
