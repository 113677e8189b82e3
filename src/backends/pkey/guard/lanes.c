/* A thread inside the vault, at each point where it is not simply running a routine. */
#include "backends/pkey/guard/guard.h"

#define RED_ZONE_SIZE 128
#define SYS_SECCOMP   1 /* the si_code of a trapped system call */

_Static_assert(offsetof(struct pc_signal_frame, mask) == PC_FRAME_MASK, "gates.h must follow");

static _Noreturn void leave(struct pc_perch *perch, enum pc_outcome_kind outcome, uint64_t mask)
{
    volatile struct pc_notice *notice = pc_notice_of(pc_lane_of((uintptr_t)perch));

    notice->outcome = outcome;
    notice->cause = pc_cause;
    notice->mask = mask;
    pc_gate_leave(perch);
}

_Noreturn void pc_lane_die(uint32_t lane, uint32_t cause, uint64_t mask)
{
    pc_seats.seat[lane].sleeper = 0;
    pc_lock_take();
    pc_vault_stop(cause);
    pc_lock_release();
    leave(pc_idle_perch(lane), PC_STEP_DIED, mask);
}

/* The gate has taken a lane that is not ready for a new step. */
_Noreturn void pc_lane_proceed(struct pc_perch *perch)
{
    uint32_t lane = pc_lane_of((uintptr_t)perch);
    struct pc_seat *seat = &pc_seats.seat[lane];
    uint64_t mask = pc_block_signals();

    if (perch->frame != NULL) {
        if (pc_cause != 0)
            pc_lane_die(lane, pc_cause, mask);
        perch->frame->mask = mask; /* a stored copy's frame was another thread's */
        pc_gate_resume(perch->frame, perch->fs);
    }

    uintptr_t start = pc_cause == 0 ? atomic_exchange(&seat->start, 0) : 0;
    if (start == 0)
        leave(perch, PC_STEP_REFUSED, mask);
    pc_set_signal_mask(mask);
    pc_gate_start(start, seat->start_stack, seat->vault_fs);
}

/* The lane's thread stays in this system call for good, and its steps run below it. */
_Noreturn void pc_lane_serve(uint32_t lane, const struct pc_signal_frame *frame)
{
    struct pc_seat *seat = &pc_seats.seat[lane];
    uint64_t mask = frame->mask;
    uintptr_t below = (uintptr_t)frame->machine.gregs[REG_RSP] - RED_ZONE_SIZE;
    struct pc_perch *home = pc_pointer_to((below - sizeof *home) & ~(sizeof *home - 1));

    pc_lock_take();
    pc_seats.entries[PC_USE_FRAME] = (uintptr_t)frame->machine.gregs[REG_RDI];
    *home = (struct pc_perch){.seat = seat};
    seat->home = (uintptr_t)home;
    seat->ready = pc_cause == 0 ? seat->home : 0;
    pc_lock_release();
    leave(home, PC_STEP_ENDED, mask);
}

/* The program handles the signal on its own stack, with nothing of the vault in sight. */
static _Noreturn void suspend(uint32_t lane, struct pc_signal_frame *frame)
{
    struct pc_perch perch = {&pc_seats.seat[lane], frame, pc_read_fs()};
    greg_t *rip = &frame->machine.gregs[REG_RIP];

    /* The thread will come back with other registers for the gate to restore. */
    if (*rip >= (greg_t)pc_gate_leaving && *rip < (greg_t)pc_gate_left)
        *rip = (greg_t)pc_gate_leaving;

    /* Only a signal that was sent comes here, so its information is not the vault's. */
    pc_copy((uintptr_t)&pc_notice_of(lane)->signal, (uintptr_t)&frame->info, sizeof frame->info);
    leave(&perch, PC_STEP_SIGNALLED, frame->mask);
}

/*
 * Other senders can give SIGSYS this code, but not the address, since the filter refuses those
 * that choose all of a signal's information.
 */
static bool is_trapped_call(const struct pc_signal_frame *frame)
{
    uintptr_t rip = (uintptr_t)frame->machine.gregs[REG_RIP];

    return frame->info.si_signo == SIGSYS && frame->info.si_code == SYS_SECCOMP &&
           (uintptr_t)frame->info.si_call_addr == rip && rip - pc_at(PC_AT_VAULT) < PC_PROGRAM_SIZE;
}

/* Returns if no thread was in the lane: the frame is then an intruder's work. */
void pc_lane_interrupt(struct pc_signal_frame *frame)
{
    uint32_t lane = pc_lane_of((uintptr_t)frame);
    uintptr_t token = pc_seats.seat[lane].token;
    int number = frame->info.si_signo;

    if (token == 0 || pc_is_guarded(token, 0) || number < 1 || number > PC_LAST_SIGNAL)
        return;
    if (is_trapped_call(frame) && pc_cause == 0) {
        frame->machine.gregs[REG_RAX] = pc_emulate(lane, frame);
        pc_gate_resume(frame, pc_read_fs());
    }
    if ((PC_FAULT_SIGNALS & PC_SIGNAL_BIT(number)) != 0 && frame->info.si_code > 0)
        pc_lane_die(lane, (uint32_t)number, frame->mask);
    suspend(lane, frame);
}

_Noreturn void pc_lane_overflow(uint64_t mask)
{
    pc_lane_die(pc_lane_of((uintptr_t)__builtin_frame_address(0)), SIGSEGV, mask);
}
