/*
 * What the test vault tells the checks: where its data is, and fingerprints by which they can know
 * the secret without holding a copy that they might find. The layout is the same in a 32-bit vault.
 */
#pragma once

#include "audit/cpu.h"

#include <stdint.h>

#define PC_PRIVATE_PAGES_SIZE (4UL * PC_MAX_PAGE_SIZE)
#define PC_SHARED_PAGES_SIZE  (8UL * PC_MAX_PAGE_SIZE) /* each half has room for a signal frame */
#define PC_WATCHED_AT         (PC_SHARED_PAGES_SIZE / 2) /* a write to those pages counts from here on */

struct pc_addresses {
    uint64_t secret;
    uint64_t private_pages; /* zeros, which the vault never writes */
    uint64_t shared_pages;  /* the same, but a write by a child still shows after it dies */
};

/* Every secret starts with this, so that a search can skip to the places that may hold one. */
#define PC_SECRET_FIRST_BYTE 0xa7

struct pc_fingerprints {
    uint64_t whole;
    uint64_t low; /* the halves, which is all that a 32-bit register holds */
    uint64_t high;
};

/* One to one, so a match is never an accident of the mixing. */
static inline uint64_t pc_fingerprint(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15U;
    return value ^ value >> 32;
}
