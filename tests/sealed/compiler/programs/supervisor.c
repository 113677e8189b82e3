/* Runs a random program in RISC-V's supervisor mode, entered from supervisor.S. */
#include "../../../../src/sealed/riscv/board.h"

#include <stddef.h>

void program(uint64_t n);

void emit(uint64_t number)
{
    console_number(number);
}

void *memmove(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        size_t at = to < from ? i : size - 1 - i;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = (char)byte;
    return to;
}

void boot(void)
{
    extern const uintptr_t constructors_start[], constructors_end[];
    for (const uintptr_t *each = constructors_start; each != constructors_end; each++)
        ((void (*)(void)) * each)();
    program(1);
    power_off(0);
}
