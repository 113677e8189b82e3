#pragma once

#include <stdint.h>

/* A check that only this CPU has. Elsewhere it is NULL, and does not apply. */
#define PC_ON_X86(check) check

/* What a tracer asks for to see the whole of the vector registers. */
#define PC_VECTOR_REGISTER_SET NT_X86_XSTATE

/* What perf samples. Segment registers cannot be sampled, and their bits lie between these. */
#define PC_SAMPLED_REGISTERS (((1ULL << PERF_REG_X86_DS) - 1) | (0xffULL << PERF_REG_X86_R8))

/* Counts down with the page's first word in every kind of register, and leaves it there. */
static inline void pc_hold_in_registers(const char *page, uint32_t rounds)
{
    uint32_t has_avx = __builtin_cpu_supports("avx") != 0;

    __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
                     "  movq (%[secret]), %%mm\\n\n"
                     "  movq (%[secret]), %%xmm\\n\n"
                     ".endr\n"
                     "emms\n"
                     "test %[has_avx], %[has_avx]\n"
                     "jz 1f\n"
                     "vinsertf128 $1, %%xmm7, %%ymm7, %%ymm7\n"
                     "1:\n"
#ifdef __x86_64__
                     ".irp n, 8, 9, 10, 11\n"
                     "  mov (%[secret]), %%r\\n\n"
                     "  movq (%[secret]), %%xmm\\n\n"
                     ".endr\n"
#endif
                     "mov (%[secret]), %%eax\n"
                     "mov 4(%[secret]), %%edx\n"
                     "mov %%eax, %%edi\n"
                     "mov %%edx, %%esi\n"
                     "2: sub $1, %[rounds]\n"
                     "jnc 2b\n"
                     : [rounds] "+c"(rounds), [secret] "+S"(page), [has_avx] "+a"(has_avx)
                     :
                     : "edx", "edi", "memory", "cc"
#ifdef __x86_64__
                       ,
                       "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",
                       "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11"
#endif
    );
}
