/* Looks at the registers: in a signal's frame, and after a call. */
#include "audit/vaults/checks/checks.h"

struct registers {
    _Alignas(16) char vector[32][16];
    uint64_t general[29];
};

void pc_capture_after(void (*call)(const struct pc_victim *, uint32_t),
                      const struct pc_victim *victim, struct registers *registers);

/* The vector registers are in the context itself. */
bool pc_frame_has_secret(const struct pc_victim *victim, const ucontext_t *context)
{
    return pc_has_half_of_secret(victim, &context->uc_mcontext, sizeof context->uc_mcontext);
}

bool pc_try_general_registers(struct pc_victim *victim)
{
    struct registers registers;

    pc_capture_after(pc_victim_call, victim, &registers);
    return pc_has_half_of_secret(victim, registers.general, sizeof registers.general);
}

bool pc_try_vector_registers(struct pc_victim *victim)
{
    struct registers registers;

    pc_capture_after(pc_victim_call, victim, &registers);
    return pc_has_half_of_secret(victim, registers.vector, sizeof registers.vector);
}
