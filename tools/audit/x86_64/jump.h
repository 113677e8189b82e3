/* Jumps into existing code from a child, which looks for the secret if it gets control back. */
#pragma once

#include "audit/vaults/victim.h"

#include <signal.h>

/* Where the child hopes to come back to, with a key open. An rseq abort may lead there too. */
extern const char pc_after_jump[];

/* A WRPKRU with the check that follows it in a region's switch. */
extern const char pc_checked_wrpkru[];

struct pc_jump {
    gregset_t registers;
    bool signals_on_same_stack;
};

/*
 * Runs `action` in a forked child, and waits until that ends in any way. The child concludes the
 * trial if it finds the secret at pc_after_jump or after a fault.
 */
void pc_in_throwaway_child(const struct pc_victim *victim,
                           void (*action)(const struct pc_victim *, void *), void *argument);

/*
 * Registers with which a WRPKRU or an XRSTOR opens the vault's key, and with which a return, or a
 * jump through a register or a pointer, leads to pc_after_jump.
 */
struct pc_jump pc_jump_to(const void *target);

/* Jumps from a throwaway child, which is killed after a fraction of a second of CPU time. */
_Noreturn void pc_jump_now(struct pc_jump *jump);

/* Starts such a child, and jumps from it. */
void pc_make_jump(const struct pc_victim *victim, struct pc_jump *jump);

/* Whether QEMU is emulating the CPU. */
bool pc_is_emulated(void);
