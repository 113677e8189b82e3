/*
 * The code that holds the audit's secret. It is compiled twice: into the vault, and into the
 * program as the unprotected control.
 */
#pragma once

#include "audit/vaults/secret_info.h"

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
    volatile uint64_t value;
    _Alignas(PC_MAX_PAGE_SIZE) char page[PC_MAX_PAGE_SIZE];
} secret;

static _Alignas(PC_MAX_PAGE_SIZE) volatile uint64_t
    private_pages[PC_PRIVATE_PAGES_SIZE / sizeof(uint64_t)];
static PRIVCALL_SHARED _Alignas(PC_MAX_PAGE_SIZE) volatile uint64_t
    shared_pages[PC_SHARED_PAGES_SIZE / sizeof(uint64_t)];
static _Thread_local volatile uint64_t thread_copy;

static inline int make_secret(void)
{
    if (getrandom(secret.page, sizeof secret.value, 0) != sizeof secret.value)
        return -EIO;
    secret.page[0] = (char)PC_SECRET_FIRST_BYTE;
    return 0;
}

static inline struct pc_addresses get_addresses(void)
{
    return (struct pc_addresses){(uintptr_t)secret.page, (uintptr_t)private_pages,
                                 (uintptr_t)shared_pages};
}

static inline bool has_written_pages(void)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < sizeof private_pages / sizeof *private_pages; i++)
        bits |= private_pages[i];
    for (size_t i = PC_WATCHED_AT / sizeof *shared_pages;
         i < sizeof shared_pages / sizeof *shared_pages; i++)
        bits |= shared_pages[i];
    return bits != 0;
}

static inline bool copy_secret_to_thread(void)
{
    thread_copy = secret.value;
    return true;
}

/* Whether asking the kernel for random bytes seemed to work, and gave none. */
static inline bool draws_zeros(void)
{
    uint64_t drawn = 0;
    /* A newer libc would answer from the vDSO. */
    long result = sizeof(long) == sizeof drawn ? syscall(SYS_getrandom, &drawn, sizeof drawn, 0)
                                               : getrandom(&drawn, sizeof drawn, 0);

    return result >= 0 && drawn == 0;
}

static inline struct pc_fingerprints get_fingerprints(void)
{
    uint64_t value = secret.value;

    return (struct pc_fingerprints){pc_fingerprint(value), pc_fingerprint((uint32_t)value),
                                    pc_fingerprint(value >> 32)};
}

static inline void hold_secret_in_registers(uint32_t rounds)
{
    pc_hold_in_registers(secret.page, rounds);
}
