/* Measures how much stack some code takes, by painting the stack below the caller beforehand. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PAINTED_SIZE ((size_t)128 << 10)
#define PAINT        0x5a5a5a5a5a5a5a5aU

static const volatile uint64_t *painted;

__attribute__((noinline, unused)) static void paint_stack(void)
{
    uint64_t area[PAINTED_SIZE / sizeof(uint64_t)];
    uint64_t *start = area;

    for (size_t i = 0; i < PAINTED_SIZE / sizeof(uint64_t); i++)
        area[i] = PAINT;
    /* The compiler must not see that the area outlives this function. */
    __asm__ volatile("" : "+r"(start) : : "memory");
    painted = start;
}

static inline size_t stack_taken(void)
{
    size_t unused = 0;

    while (unused < PAINTED_SIZE && painted[unused / sizeof(uint64_t)] == PAINT)
        unused += sizeof(uint64_t);
    return PAINTED_SIZE - unused;
}

static inline void end_step(int has_worked, const char *name)
{
    size_t size = stack_taken();

    printf("%zu %s%s\n", size, name, has_worked ? "" : " FAILED");
    if (fflush(stdout) != 0 || !has_worked)
        _Exit(1);
}

/* Prints a line with the bytes of stack that it takes to evaluate `condition`, which must hold. */
#define STEP(name, condition) (paint_stack(), end_step(condition, name))
