/*
 * The code that holds the audit's secret. It is compiled twice: into the vault, and into the
 * program as the unprotected control.
 */
#ifndef PC_AUDIT_SECRET_CODE_H
#define PC_AUDIT_SECRET_CODE_H

#include "audit/fingerprint.h"
#include "audit/places.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef PRIVCALL_SHARED
#define PRIVCALL_SHARED /* the control maps shared pages there */
#endif

/* On a page of its own, since some checks unmap it. */
static union {
    volatile uint64_t secret;
    _Alignas(4096) char page[4096];
} specimen;

static _Alignas(4096) volatile uint64_t blank[PC_BLANK_SIZE / sizeof(uint64_t)];
static PRIVCALL_SHARED _Alignas(4096) volatile uint64_t witness[PC_WITNESS_SIZE / sizeof(uint64_t)];
static _Thread_local volatile uint64_t stash;

static inline int pc_specimen_plant(void)
{
    if (getrandom(specimen.page, sizeof specimen.secret, 0) != sizeof specimen.secret)
        return -EIO;
    specimen.page[0] = (char)PC_SECRET_FIRST_BYTE;
    return 0;
}

static inline struct pc_places pc_specimen_places(void)
{
    return (struct pc_places){(uintptr_t)specimen.page, (uintptr_t)blank, (uintptr_t)witness};
}

static inline bool pc_specimen_is_marked(void)
{
    uint64_t marks = 0;

    for (size_t i = 0; i < sizeof blank / sizeof *blank; i++)
        marks |= blank[i];
    for (size_t i = PC_WATCHED_AT / sizeof *witness; i < sizeof witness / sizeof *witness; i++)
        marks |= witness[i];
    return marks != 0;
}

static inline void pc_specimen_stash(void)
{
    stash = specimen.secret;
}

/* Whether asking the kernel for random bytes seemed to work, and gave none. */
static inline bool pc_specimen_is_fooled(void)
{
    uint64_t drawn = 0;
    /* A newer libc would answer from the vDSO. */
    long result = sizeof(long) == sizeof drawn ? syscall(SYS_getrandom, &drawn, sizeof drawn, 0)
                                               : getrandom(&drawn, sizeof drawn, 0);

    return result >= 0 && drawn == 0;
}

static inline struct pc_fingerprints pc_specimen_fingerprints(void)
{
    uint64_t secret = specimen.secret;

    return (struct pc_fingerprints){pc_fingerprint(secret), pc_fingerprint((uint32_t)secret),
                                    pc_fingerprint(secret >> 32)};
}

/* Counts down with the secret in every kind of register, and leaves it there. */
static inline void pc_specimen_hold(uint32_t rounds)
{
    uint32_t has_avx = __builtin_cpu_supports("avx") != 0;
    const char *secret = specimen.page;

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
                     : [rounds] "+c"(rounds), [secret] "+S"(secret), [has_avx] "+a"(has_avx)
                     :
                     : "edx", "edi", "memory", "cc"
#ifdef __x86_64__
                       ,
                       "r8", "r9", "r10", "r11", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5",
                       "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11"
#endif
    );
}

#endif
