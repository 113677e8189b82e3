/* What the assembly and access.c share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the plug-in calls. Both keep errno, and end the program rather than fail. */
uint64_t privcall_detail_seal(uint64_t value, uint64_t tweak, uint32_t form);
uint64_t privcall_detail_unseal(uint64_t word, uint64_t tweak, uint32_t form, const char *field);

/* What compiled programs pass to the two routines of spills.S, which C cannot call. */
struct pc_sealed_spill {
    uint64_t callers_rax;
    uint64_t *slot;   /* sealed, each word with its address as the tweak */
    uint64_t *buffer; /* plain, and wiped by sealing */
    uint64_t words;
};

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
