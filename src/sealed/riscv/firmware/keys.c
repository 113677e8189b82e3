/* The key registers, which start with values from the processor's entropy source (Zkr). */
#include "firmware.h"

#define SEED_READY 2
#define SEED_DEAD  3
#define MAX_POLLS  1000000

/* Zkr's bits are raw: it promises full entropy only once they are condensed two to one. */
#define SAMPLES_PER_WORD 16

struct qarma_key keys[KEY_COUNT];

static uint16_t sample(void)
{
    for (unsigned poll = 0; poll < MAX_POLLS; poll++) {
        uint64_t seed;
        __asm__ volatile("csrrw %0, 0x015, zero" : "=r"(seed) : : "memory");
        unsigned state = seed >> 30 & 3;
        if (state == SEED_READY)
            return (uint16_t)seed;
        if (state == SEED_DEAD)
            break;
    }
    refuse("the entropy source has failed, so there are no keys; reset the machine");
}

/* A CBC-MAC of 256 raw bits. As a condenser, its key need not be secret. */
static uint64_t draw_word(void)
{
    static const struct qarma_key condenser;
    uint64_t word = 0;
    for (unsigned i = 0; i < SAMPLES_PER_WORD; i++) {
        word ^= (uint64_t)sample() << i % 4 * 16;
        if (i % 4 == 3)
            word = qarma_encrypt(&condenser, word, 0);
    }
    return word;
}

void draw_keys(void)
{
    unmet_need = "no entropy source, so there are no keys; use -cpu rv64,zkr=true";
    for (unsigned i = 0; i < KEY_COUNT; i++) {
        keys[i].whitening = draw_word();
        keys[i].core = draw_word();
    }
}
