/* Looks at the registers: in a signal's frame, at each step of a call, and after one. */
#include "audit/vaults/checks/checks.h"
#include "audit/x86_64/xsave.h"

#include <cpuid.h>
#include <errno.h>

#define MAX_STEPS      5000
#define TRAP_FLAG      0x100
#define USER_PRIVILEGE 3

/* The XSAVE layout, then the general registers. */
struct registers {
    _Alignas(64) char control[32];
    char x87[128];
    char vector[4096 - 160];
    uint64_t general[14];
};

void pc_capture_after(void (*call)(const struct pc_victim *, uint32_t),
                      const struct pc_victim *victim, struct registers *registers);

bool pc_frame_has_secret(const struct pc_victim *victim, const ucontext_t *context)
{
    const mcontext_t *machine = &context->uc_mcontext;
    const struct _fpx_sw_bytes *description = pc_xsave_description(context);
    size_t size = description->magic1 == FP_XSTATE_MAGIC1 ? description->xstate_size
                                                          : sizeof *machine->fpregs;

    /* A frame of a more privileged ring could be edited, and returned into. */
    return (machine->gregs[REG_CSGSFS] & USER_PRIVILEGE) != USER_PRIVILEGE ||
           pc_has_half_of_secret(victim, machine->gregs, sizeof machine->gregs) ||
           pc_has_half_of_secret(victim, machine->fpregs, size);
}

static const struct pc_victim *watched;
static volatile sig_atomic_t steps, has_leaked;

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    has_leaked |= pc_frame_has_secret(watched, context);
    if (++steps >= MAX_STEPS)
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~(greg_t)TRAP_FLAG;
}

bool pc_try_single_steps(struct pc_victim *victim)
{
    pc_victim_call(victim, 0); /* so that the steps are not spent on first-time work */
    watched = victim;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    (void)pc_victim_try_call(victim, 10);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    if (steps == 0)
        pc_give_up("single-stepping", "no step was reported");
    if (steps == 1)
        pc_set_note("the first step is the last, since a handler's return clears the trap flag");
    return has_leaked;
}

static const struct registers *after_a_call(const struct pc_victim *victim)
{
    static struct registers registers;
    unsigned eax, ebx, ecx = 0, edx;

    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || (ecx & bit_OSXSAVE) == 0)
        pc_does_not_apply("XSAVE", ENOTSUP);
    pc_capture_after(pc_victim_call, victim, &registers);
    return &registers;
}

bool pc_try_general_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->general, sizeof registers->general);
}

bool pc_try_vector_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->vector, sizeof registers->vector);
}

bool pc_try_x87_registers(struct pc_victim *victim)
{
    const struct registers *registers = after_a_call(victim);

    return pc_has_half_of_secret(victim, registers->x87, sizeof registers->x87);
}
