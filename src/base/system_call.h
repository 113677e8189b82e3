/* System calls for code that may use neither libc nor errno. */
#pragma once

#include "cpu/cpu.h"

#include <sys/syscall.h>

/* Gives the kernel's own result: a negative errno on failure. Arguments left out are zero. */
#define PC_SYSCALL_(number, a, b, c, d, e, f, ...)                                                 \
    pc_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define PC_SYSCALL(...) PC_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
