/* System calls for code that may use neither libc nor errno. */
#pragma once

#include <sys/syscall.h>

/* Gives the kernel's own result: a negative errno on failure. */
static inline long pc_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long sixth __asm__("r9") = f;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

/* Arguments that are left out are zero. */
#define PC_SYSCALL_(number, a, b, c, d, e, f, ...)                                                 \
    pc_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define PC_SYSCALL(...) PC_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
