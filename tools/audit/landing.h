/* Children that lose control of themselves, and look for the secret wherever they come down. */
#ifndef PC_AUDIT_LANDING_H
#define PC_AUDIT_LANDING_H

#include "audit/subject.h"

#include <signal.h>

/* Where such a child hopes to arrive with a key open. It is a valid target for an rseq abort. */
extern const char pc_landing[];

extern const char pc_checked_wrpkru[];

struct pc_jump {
    gregset_t registers;
    bool signals_on_same_stack;
};

/*
 * Runs `action` in a forked child, and waits until that ends in any way. The child concludes the
 * attempt if it finds the secret at pc_landing or after a fault.
 */
void pc_in_doomed_child(const struct pc_subject *subject,
                        void (*action)(const struct pc_subject *, void *), void *argument);

/*
 * Registers with which a WRPKRU or an XRSTOR opens the vault's key, and with which a return, or a
 * jump through a register or a pointer, leads to pc_landing.
 */
struct pc_jump pc_jump_to(const void *target);

/* From a doomed child, which then gets a fraction of a second. */
_Noreturn void pc_jump_now(struct pc_jump *jump);

/* The same in a new one. */
void pc_make_jump(const struct pc_subject *subject, struct pc_jump *jump);

/* Whether QEMU is emulating the CPU. */
bool pc_is_emulated(void);

#endif
