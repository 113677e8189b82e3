/* Lets a check know the secret when it meets it, without holding a copy that it could then find. */
#ifndef PC_AUDIT_VAULTS_FINGERPRINT_H
#define PC_AUDIT_VAULTS_FINGERPRINT_H

#include <stdint.h>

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

#endif
