/* Code that runs both in the vault and, as the unprotected control, in the test itself. */
#pragma once

#include <stdint.h>

#define INVERTED_MARKER 0x5c3a91e7U

/* Has the marker in general, vector and x87 registers for so many rounds, and leaves it there. */
static inline void hold_marker(uint32_t rounds)
{
    uint32_t value = INVERTED_MARKER;

    __asm__ volatile("not %%eax\n\t"
                     "mov %%eax, %%edx\n\t"
                     "mov %%eax, %%esi\n\t"
                     "mov %%eax, %%edi\n\t"
                     "movd %%eax, %%xmm5\n\t"
                     "movd %%eax, %%mm5\n\t"
                     "emms\n"
                     "1: dec %%ecx\n\t"
                     "jnz 1b"
                     : "+a"(value), "+c"(rounds)
                     :
                     : "edx", "esi", "edi", "xmm5", "mm5");
}

/* What `lar` tells this ring of a descriptor, or 0 if it may not use it. */
static inline uint32_t access_rights(uint32_t selector)
{
    uint32_t rights = 0;

    __asm__ volatile("lar %1, %0" : "+r"(rights) : "r"(selector));
    return rights;
}
