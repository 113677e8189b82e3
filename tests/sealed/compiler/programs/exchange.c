/* An intruder finds the slots of two spilled values, by what changes with each, and exchanges their
 * words. This emits the values without the exchange, and with it. */
#include "pressure.h"

#include <privcall/sealed.h>

#include <stdint.h>

#define MOST_WORDS 64

void emit(uint64_t number);

struct {
    uint64_t value[2] PRIVCALL_SEALED_UNCHECKED;
} fields;

enum step {
    CHANGE_FIRST,
    CHANGE_SECOND,
    EXCHANGE,
    REMEMBER
};

static volatile enum step step;
static volatile uint64_t *top, *slots[2], results[2];
static uint64_t remembered[MOST_WORDS];

static __attribute__((noinline)) void intrude(void)
{
    volatile uint64_t *bottom = __builtin_frame_address(0);

    for (int i = 0; i < MOST_WORDS && bottom + i < top; i++) {
        if (step == REMEMBER)
            remembered[i] = bottom[i];
        else if (step != EXCHANGE && bottom[i] != remembered[i])
            slots[step] = &bottom[i];
    }
    if (step == EXCHANGE) {
        uint64_t first = *slots[0];
        *slots[0] = *slots[1];
        *slots[1] = first;
    }
}

static __attribute__((noinline)) void victim(void)
{
    uint64_t first = fields.value[0], second = fields.value[1];
    PRESSURE;
    intrude();
    results[0] = first;
    results[1] = second;
}

void program(__attribute__((unused)) uint64_t n)
{
    /* In a loop and in memory, so that each round leaves the same in the victim's frame. */
    static const enum step steps[] = {REMEMBER, CHANGE_FIRST, CHANGE_SECOND, EXCHANGE};
    static volatile unsigned round;

    top = __builtin_frame_address(0);
    for (round = 0; round < 4; round++) {
        step = steps[round];
        fields.value[0] = step == CHANGE_FIRST ? 3 : 1;
        fields.value[1] = step == CHANGE_SECOND ? 3 : 2;
        victim();
        if (step == REMEMBER || step == EXCHANGE) {
            emit(results[0]);
            emit(results[1]);
        }
    }
}
