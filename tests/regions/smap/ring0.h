/* What the tests of smap share. */
#pragma once

#include "regions/probe.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define ACCESS_FLAG (1UL << 18)

/* push %rdi; popf; ret */
#define POP_FLAGS "\x57\x9d\xc3"
#define STAC      "\x0f\x01\xcb"

/* Inline assembly that pushes must first step over the red zone. */
#define BELOW_RED_ZONE(code) "lea -128(%%rsp), %%rsp\n" code "\nlea 128(%%rsp), %%rsp"

static inline int ring(void)
{
    unsigned selector;

    __asm__ volatile("mov %%cs, %0" : "=r"(selector));
    return (int)(selector & 3);
}

/* As a compiler makes at run time. */
static inline void *new_code(const char *bytes, size_t size, int protection)
{
    void *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(code != MAP_FAILED);
    require(mprotect(memcpy(code, bytes, size), size, protection) == 0);
    return code;
}

#define NEW_CODE(text, protection) new_code(text, sizeof(text), protection)

/* Catches the signals of a fault, and gives the first, or 0. */
int signal_from(void (*action)(void), siginfo_t *info);
