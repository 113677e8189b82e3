/* Fills all registers but the general ones with a pattern, and tells which still hold it. */
#pragma once

#include "backends/pkey/guard/scrub.h"

#include <cpuid.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/user.h>

#define SOIL          0xa7
#define MXCSR_DEFAULT 0x1f80
#define MXCSR_FLAGS   0x3f
#define X87_DEFAULT   0x37f

/* More bits of XCR0. Each is a part of the XSAVE area. */
#define X87_PART  0x1
#define SSE_PART  0x2
#define ALL_PARTS (X87_PART | SSE_PART | PC_XCR0_AVX | PC_XCR0_AVX512 | PC_XCR0_APX)

struct xsave_area {
    _Alignas(64) struct user_fpregs_struct legacy;
    uint64_t parts;
    char rest[4096];
};

/* From FNSTENV, since the XSAVE of some CPUs leaves out the two addresses. */
struct x87_environment {
    uint32_t control, status, tags, instruction, opcode, operand, unused;
};

struct registers {
    struct xsave_area area;
    struct x87_environment x87;
};

static inline uint32_t parts_of_this_cpu(void)
{
    uint32_t xcr0;

    __asm__("xgetbv" : "=a"(xcr0) : "c"(0) : "edx");
    return xcr0 & ALL_PARTS;
}

static inline char *find_part(struct xsave_area *area, unsigned number, unsigned *size)
{
    unsigned offset, unused;

    if (number < 2) {
        *size = number == 0 ? sizeof area->legacy.st_space : sizeof area->legacy.xmm_space;
        return (char *)(number == 0 ? area->legacy.st_space : area->legacy.xmm_space);
    }
    __cpuid_count(0xd, number, *size, offset, unused, unused);
    return (char *)area + offset;
}

/*
 * With `has_flags`, it sets the x87 status word too, and leaves the x87 stack partly full. Without,
 * that word is zero and the stack is full. Gives the two x87 addresses, or a part of each.
 */
static inline int64_t soil_registers(bool has_flags)
{
    static struct xsave_area area;
    static struct x87_environment x87;
    uint32_t parts = parts_of_this_cpu();
    unsigned size;

    area.parts = parts;
    area.legacy.cwd = X87_DEFAULT;
    area.legacy.swd = has_flags ? 0x473f : 0;
    area.legacy.mxcsr = MXCSR_DEFAULT | MXCSR_FLAGS;
    for (unsigned number = 0; number < 32; number++) {
        if ((parts >> number & 1) != 0) {
            char *part = find_part(&area, number, &size);
            memset(part, SOIL, size);
        }
    }
    __asm__ volatile("xrstor %0" : : "m"(area), "a"(parts), "d"(0) : "memory");
    for (int i = has_flags ? 3 : 8; i > 0; i--)
        __asm__ volatile("fldt %0" : : "m"(area.legacy.st_space));
    __asm__ volatile("fnstenv %0" : "=m"(x87));
    return (int64_t)(x87.instruction & INT32_MAX) << 32 | x87.operand;
}

static inline void capture_registers(struct registers *registers)
{
    __asm__ volatile("xsave %0; fnstenv %1"
                     : "+m"(registers->area), "=m"(registers->x87)
                     : "a"(ALL_PARTS), "d"(0));
}

static inline uint32_t soiled_parts(struct registers *registers)
{
    uint32_t parts = 0;
    unsigned size;

    for (unsigned number = 0; number < 32; number++) {
        if ((registers->area.parts >> number & 1) != 0) {
            const char *part = find_part(&registers->area, number, &size);
            parts |= (uint32_t)(memchr(part, SOIL, size) != NULL) << number;
        }
    }
    return parts;
}

/* Intel's CPUs keep an operand's address only after an exception, and give 0 here. */
static inline bool has_clean_x87_environment(const struct x87_environment *x87, int64_t addresses)
{
    return (uint16_t)x87->status == 0 && (uint16_t)x87->tags == UINT16_MAX &&
           (x87->instruction & INT32_MAX) != addresses >> 32 &&
           (x87->operand == 0 || x87->operand != (uint32_t)addresses);
}
