/* What the tests in C need to know about the CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#ifdef __x86_64__

#define ASAN_SHADOW_START 0x7fff8000
#define ASAN_SHADOW_END   0x10007fff8000

/* These two give false if a handler of SIGSEGV has called fail_access(). */
static inline bool try_load(const void *address)
{
    long worked = 1;

    __asm__ volatile("movb (%%rdi), %%al" : "+c"(worked) : "D"(address) : "rax", "memory");
    return worked;
}

static inline bool try_store(const void *address)
{
    long worked = 1;

    __asm__ volatile("movb %%al, (%%rdi)" : "+c"(worked) : "D"(address), "a"(0) : "memory");
    return worked;
}

/* Skips the instruction, and gives the address that it was to reach. */
static inline uintptr_t fail_access(mcontext_t *machine)
{
    machine->gregs[REG_RIP] += 2;
    machine->gregs[REG_RCX] = 0;
    return machine->gregs[REG_RDI];
}

#else

#define ASAN_SHADOW_START 0x1000000000
#define ASAN_SHADOW_END   0x201000000000

static inline bool try_load(const void *address)
{
    register const void *x0 __asm__("x0") = address;
    register long worked __asm__("x1") = 1;

    __asm__ volatile("ldrb wzr, [%1]" : "+r"(worked) : "r"(x0) : "memory");
    return worked;
}

static inline bool try_store(const void *address)
{
    register const void *x0 __asm__("x0") = address;
    register long worked __asm__("x1") = 1;

    __asm__ volatile("strb wzr, [%1]" : "+r"(worked) : "r"(x0) : "memory");
    return worked;
}

static inline uintptr_t fail_access(mcontext_t *machine)
{
    machine->pc += 4;
    machine->regs[1] = 0;
    return machine->regs[0];
}

#endif
