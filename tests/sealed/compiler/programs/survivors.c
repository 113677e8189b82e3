/* Keeps things that a sealed spill on x86-64 could destroy, and emits them. */
#include "pressure.h"

#include <privcall/sealed.h>

#include <setjmp.h>
#include <stdint.h>

#define NOINLINE __attribute__((noinline))

void emit(uint64_t number);

struct {
    uint64_t value PRIVCALL_SEALED;
} field = {7};

static jmp_buf back;
static volatile uint64_t five = 5;

static NOINLINE void jump(void)
{
    longjmp(back, 1);
}

/* The second value may get the register that the first is no longer seen to need. */
static NOINLINE void across_longjmp(void)
{
    uint64_t first = field.value;
    if (setjmp(back)) {
        emit(first);
        return;
    }
    uint64_t second = field.value + 1;
    void (*volatile leave)(void) = jump;
    leave();
    emit(second);
}

/* The value is reloaded between the comparison and the use of its result. */
static NOINLINE uint64_t is_below(uint64_t limit)
{
    uint64_t value = field.value, result;
    _Bool below;
    __asm__ volatile("cmp %2, %1"
                     : "=@ccb"(below)
                     : "r"(value), "r"(limit)
                     : "rax", "rbx", "rcx", "rdx", "rbp", "r8", "r9", "r10", "r11", "r12", "r13",
                       "r14", "r15");
    result = below ? value : limit;
    return result == 7;
}

static NOINLINE uint64_t beside_floating_point(void)
{
    uint64_t value = field.value;
    double three = (double)five - 2;
    __asm__ volatile("" : "+x"(three));
    PRESSURE;
    __asm__ volatile("" : "+x"(three), "+r"(value));
    return value * (uint64_t)three;
}

static NOINLINE uint64_t beside_the_x87_stack(void)
{
    uint64_t value = field.value;
    long double factor = (int)five;
    __asm__ volatile("" : "+t"(factor));
    PRESSURE;
    __asm__ volatile("" : "+t"(factor), "+r"(value));
    return value * (int)factor;
}

void program(__attribute__((unused)) uint64_t n)
{
    across_longjmp();
    emit(is_below(five + 4));
    emit(is_below(five));
    emit(beside_floating_point());
    emit(beside_the_x87_stack());
}
