/* What a program needs to run as /init with no C library. It is for a program of one C file. */
#pragma once

#include <asm/unistd.h>
#include <linux/reboot.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* sys(NUMBER, ...) takes up to six integers or pointers. It gives the result, or -errno. */
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...)                                                  \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long a0 __asm__("a0") = a, a1 __asm__("a1") = b, a2 __asm__("a2") = c;
    register long a3 __asm__("a3") = d, a4 __asm__("a4") = e, a5 __asm__("a5") = f;
    register long a7 __asm__("a7") = number;

    __asm__ volatile("ecall"
                     : "+r"(a0)
                     : "r"(a1), "r"(a2), "r"(a3), "r"(a4), "r"(a5), "r"(a7)
                     : "memory");
    return a0;
}

static inline size_t text_length(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

static inline bool same_text(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static inline void print(const char *text)
{
    sys(__NR_write, 1, text, text_length(text));
}

static inline void print_digits(uint64_t number, unsigned base)
{
    char digits[sizeof "18446744073709551615"], *first = digits + sizeof digits;

    *--first = '\0';
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    print(first);
}

static inline void print_number(long number)
{
    if (number < 0)
        print("-");
    print_digits(number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

static inline void print_hex(uint64_t number)
{
    print_digits(number, 16);
}

static inline _Noreturn void exit_process(int status)
{
    sys(__NR_exit_group, status);
    __builtin_trap();
}

static inline _Noreturn void power_off(void)
{
    sys(__NR_reboot, LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, LINUX_REBOOT_CMD_POWER_OFF);
    exit_process(1);
}

/* The compiler calls these two for initialisers and for copies of structures. */
__attribute__((weak)) void *memset(void *target, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)target)[i] = (char)byte;
    return target;
}

__attribute__((weak)) void *memcpy(void *target, const void *source, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)target)[i] = ((const char *)source)[i];
    return target;
}

int main(int argc, char **argv);

/* The kernel panics if its first process exits. Powering off has no status, so that is printed. */
__attribute__((used)) static _Noreturn void start_program(long *stack)
{
    int status = main((int)stack[0], (char **)(stack + 1));

    if (sys(__NR_getpid) != 1)
        exit_process(status);
    print("init: exit status ");
    print_number(status);
    print("\n");
    power_off();
}

__asm__(".pushsection .text\n"
        ".globl _start\n"
        "_start: mv a0, sp\n"
        "        tail start_program\n"
        ".popsection");
