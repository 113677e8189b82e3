#pragma once

#define PC_CPU_NAME        "aarch64"
#define PC_CPU_IS_X86      0
#define PC_CPU_ELF_MACHINE EM_AARCH64
#define PC_CPU_FLAVOUR     PC_FLAVOUR_AARCH64

#define PC_CPU_LOADER "/lib/ld-linux-aarch64.so.1"

#define PC_CPU_MACHINE_FLAG "-mlittle-endian"
#define PC_CPU_STUB_FLAGS   "-mbranch-protection=standard"

/* One build runs with pages of 4, 16 or 64 KiB. */
#define PC_PAGE_SIZE     getpagesize()
#define PC_MIN_PAGE_SIZE 4096
#define PC_MAX_PAGE_SIZE 65536

#define PC_CPU_RED_ZONE_SIZE    0
#define PC_CPU_HAS_ADDRESS_TAGS 1

#define PC_CPU_ARGUMENT(machine, index)  ((machine).regs[index])
#define PC_CPU_RESULT(machine)           ((machine).regs[0])
#define PC_CPU_NEXT_INSTRUCTION(machine) ((machine).pc)

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

static inline long pc_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;

    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* On most cores `yield` does nothing, and the loop would fight for the cache line. */
static inline void pc_cpu_pause(void)
{
    __asm__ volatile("isb" : : : "memory");
}

/* An addition takes one cycle, where a multiplication takes from two to five. */
static inline void pc_cpu_delay(uint32_t cycles)
{
    uint64_t chain = 1;

    for (uint32_t done = 0; done < cycles; done += 2)
        __asm__ volatile("add %0, %0, %0\nadd %0, %0, %0" : "+r"(chain));
    pc_cpu_pause();
}

__attribute__((always_inline)) static inline void pc_cpu_wipe(char *start, size_t size)
{
    for (; size >= 16; size -= 16)
        __asm__ volatile("stp xzr, xzr, [%0], 16" : "+r"(start) : : "memory");
    for (; size != 0; size--)
        __asm__ volatile("strb wzr, [%0], 1" : "+r"(start) : : "memory");
}

__attribute__((always_inline)) static inline char *pc_cpu_stack_pointer(void)
{
    char *pointer;

    __asm__ volatile("mov %0, sp" : "=r"(pointer));
    return pointer;
}
#endif
