#pragma once

#define PC_CPU_NAME        "x86_64"
#define PC_CPU_IS_X86      1
#define PC_CPU_ELF_MACHINE EM_X86_64
#define PC_CPU_FLAVOUR     PC_FLAVOUR_X86_64

/* The dynamic loader, where the ABI puts it. */
#define PC_CPU_LOADER "/lib64/ld-linux-x86-64.so.2"

/* What `privcall build` tells the compiler: for all code, and for the stubs in the program. */
#define PC_CPU_MACHINE_FLAG "-m64"
#define PC_CPU_STUB_FLAGS   "-fcf-protection"

/* PC_PAGE_SIZE is the running kernel's, and need not be a constant. The bounds are constants. */
#define PC_PAGE_SIZE     4096
#define PC_MIN_PAGE_SIZE 4096
#define PC_MAX_PAGE_SIZE 4096

/* How much a function may keep below the stack pointer. */
#define PC_CPU_RED_ZONE_SIZE 128

/* Whether the kernel ignores the top byte of an address that any program gives it. */
#define PC_CPU_HAS_ADDRESS_TAGS 0

/* In the mcontext_t of a trapped system call: its first arguments, its result, and what follows. */
#define PC_CPU_ARGUMENT(machine, index)                                                            \
    ((machine).gregs[(const int[]){REG_RDI, REG_RSI, REG_RDX, REG_R10}[index]])
#define PC_CPU_RESULT(machine)           ((machine).gregs[REG_RAX])
#define PC_CPU_NEXT_INSTRUCTION(machine) ((machine).gregs[REG_RIP])

#if defined __x86_64__ && !defined __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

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

/* One turn of a loop that waits for another core. */
static inline void pc_cpu_pause(void)
{
    __builtin_ia32_pause();
}

/*
 * Waits for about that many cycles, and starts no later load meanwhile. A multiplication takes
 * three on every x86, where `pause` takes from 10 to 160.
 */
static inline void pc_cpu_delay(uint32_t cycles)
{
    uint64_t chain = 1;

    for (uint32_t done = 0; done < cycles; done += 3)
        __asm__ volatile("imul %0, %0" : "+r"(chain));
    __asm__ volatile("lfence" : : : "memory");
}

/* These two call nothing and use no stack, so that they can wipe libc's data and the stack. */
__attribute__((always_inline)) static inline void pc_cpu_wipe(char *start, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(0) : "memory");
}

__attribute__((always_inline)) static inline char *pc_cpu_stack_pointer(void)
{
    char *pointer;

    __asm__ volatile("mov %%rsp, %0" : "=r"(pointer));
    return pointer;
}
#endif
