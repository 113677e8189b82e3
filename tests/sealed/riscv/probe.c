/*
 * A supervisor that runs the test's instructions, each group with all registers given, until
 * they trap. It prints a line for each: cause, place, stval, sstatus, and the changed registers.
 */
#include "board.h"
#include "isa.h"

struct trial {
    uint64_t status; /* SPP chooses the mode, and SPIE whether interrupts are on */
    uint64_t registers[32];
    uint32_t code[8];
};

struct script {
    uint64_t count;
    struct trial trials[];
};

/* The emulator loads it here, where it can be run. */
#define SCRIPT ((const struct script *)(SUPERVISOR_CODE + 0x10000))

/* In trial.S. */
void run_until_trap(const uint64_t *before, uint64_t *after);

static void run_trial(const struct trial *trial)
{
    static uint64_t after[32];
    const uint64_t status_bits = STATUS_SPP | STATUS_SPIE | STATUS_SIE;

    CSR_CLEAR(sstatus, status_bits);
    CSR_SET(sstatus, trial->status);
    CSR_WRITE(sepc, trial->code);
    run_until_trap(trial->registers, after);

    console_number(CSR_READ(scause));
    console_number(CSR_READ(sepc) - (uintptr_t)trial->code);
    console_number(CSR_READ(stval));
    console_number(CSR_READ(sstatus) & status_bits);
    for (unsigned i = 1; i < 32; i++) {
        if (after[i] != trial->registers[i]) {
            console_number(i);
            console_number(after[i]);
        }
    }
    console_write("\n");
}

_Noreturn void probe(uint64_t other_registers_at_entry, const uint32_t *device_tree)
{
    console_number(other_registers_at_entry);
    console_number(device_tree ? __builtin_bswap32(*device_tree) : 0);
    console_write("\n");
    for (uint64_t i = 0; i < SCRIPT->count; i++)
        run_trial(&SCRIPT->trials[i]);
    power_off(0);
}
