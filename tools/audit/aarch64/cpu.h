#pragma once

#include <stdint.h>

#define PC_ON_X86(check)       NULL
#define PC_VECTOR_REGISTER_SET NT_ARM_SVE
#define PC_SAMPLED_REGISTERS   ((1ULL << PERF_REG_ARM64_PC) - 1)

static inline void pc_hold_in_registers(const char *page, uint32_t rounds)
{
    __asm__ volatile(".irp n, 9, 10, 11, 12\n"
                     "  ldr x\\n, [%[secret]]\n"
                     ".endr\n"
                     ".irp n, 0, 7, 16, 31\n"
                     "  dup v\\n\\().2d, x9\n"
                     ".endr\n"
                     "1: subs %w[rounds], %w[rounds], 1\n"
                     "b.hs 1b\n"
                     : [rounds] "+r"(rounds)
                     : [secret] "r"(page)
                     : "x9", "x10", "x11", "x12", "v0", "v7", "v16", "v31", "memory", "cc");
}
