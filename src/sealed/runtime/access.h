/* What entry.S and access.c share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the plug-in calls. Both keep errno, and end the program rather than fail. */
uint64_t privcall_detail_seal(uint64_t value, uint64_t tweak, uint32_t form);
uint64_t privcall_detail_unseal(uint64_t word, uint64_t tweak, uint32_t form, const char *field);

/* The whole frame of entry.S. */
struct pc_sealed_access {
    uint64_t word; /* going in and coming out */
    uint64_t tweak;
    uint32_t form;
    const char *field;
    uint64_t padding;
    uint64_t callers_registers[6];
    uint64_t return_address; /* an unwinder stops here if it is 0 */
};

void pc_sealed_access(struct pc_sealed_access *access, bool is_unseal);

/* Clears the scratch registers, and the stack that a vault call by the same caller has used. */
void pc_sealed_wipe(void);
