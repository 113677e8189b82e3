/* Each lane's stack, and whether the gate lets a thread onto it. */
#include "backends/pkey/guard/guard.h"

#include <string.h>

#define FENCE_MAPPED 0x10000U /* no frame steps over this, even in code built without probes */

_Static_assert(sizeof(struct pc_seat) == PC_SEAT_SIZE &&
                   PC_SEAT_SIZE == PC_SEAT_SCALE << PC_LANE_SHIFT &&
                   offsetof(struct pc_seat, token) == PC_SEAT_TOKEN &&
                   offsetof(struct pc_seat, ready) == PC_SEAT_READY &&
                   offsetof(struct pc_seat, vault_fs) == PC_SEAT_VAULT_FS &&
                   offsetof(struct pc_seat, offset) == PC_SEAT_OFFSET &&
                   offsetof(struct pc_seat, program) == PC_SEAT_PROGRAM_FS &&
                   offsetof(struct pc_seat, home) == PC_SEAT_PRESERVED + 6 * 8,
               "gates.h must follow this struct");
_Static_assert(PC_FENCE_SIZE + PC_PKEY_STACK_SIZE == 1 << PC_STACK_SHIFT, "a lane's share");

struct pc_seats pc_seats;
bool pc_is_alone;

/* What XRSTOR loads to scrub the registers: every part in its first state, and MXCSR as usual. */
_Alignas(64) uint32_t pc_blank_state[4 * PC_PAGE / sizeof(uint32_t)];

/* Stacks stay for good, so that the gate has one to refuse on. */
static PC_KEPT bool has_stack[PC_LANE_END];
static bool is_in_use[PC_LANE_END];

uintptr_t pc_stack_of(uint32_t lane)
{
    return pc_at(PC_AT_STACKS) + ((uintptr_t)lane << PC_STACK_SHIFT) + PC_FENCE_SIZE;
}

/* For a lane with no thread of the vault's, or none that will run again. */
struct pc_perch *pc_idle_perch(uint32_t lane)
{
    struct pc_perch *perch = pc_pointer_to(pc_stack_of(lane) + 4UL * PC_STACK_SLACK);

    *perch = (struct pc_perch){.seat = &pc_seats.seat[lane]};
    return perch;
}

/*
 * The kernel ends the process if it cannot write the frame for an overflow. Where frames ignore
 * keys, that frame goes into a fence under a key that is never open. Elsewhere the fence lies past
 * the end of a file, and raises SIGBUS, the one signal that has an alternate stack.
 */
static long build_fence(uintptr_t stack)
{
    uintptr_t fence = stack - FENCE_MAPPED;
    uintptr_t staging = pc_at(PC_AT_STAGING);
    long err;

    if (pc_config.frames_ignore_keys) {
        err = pc_map(fence, FENCE_MAPPED, MAP_PRIVATE);
        return err != 0 ? err
                        : PC_TRUSTED(SYS_pkey_mprotect, fence, FENCE_MAPPED, PC_READ_WRITE,
                                     PC_GUARD_PAGE_KEY);
    }
    err = pc_map(staging, PC_PAGE, MAP_SHARED);
    if (err == 0)
        err = PC_TRUSTED(SYS_mremap, staging, PC_PAGE, PC_PAGE + FENCE_MAPPED,
                         MREMAP_MAYMOVE | MREMAP_FIXED, fence - PC_PAGE);
    pc_unmap(staging, PC_PAGE);
    pc_unmap(fence - PC_PAGE, PC_PAGE);
    return pc_is_errno(err) ? err : 0;
}

static void vacate(uint32_t lane)
{
    struct pc_seat *seat = &pc_seats.seat[lane];

    seat->offset = lane << PC_LANE_SHIFT;
    seat->home = seat->vault_fs = 0;
    seat->start = 0;
    seat->token = (uintptr_t)pc_idle_perch(lane);
}

long pc_seat_give_stack(uint32_t lane)
{
    uintptr_t stack = pc_stack_of(lane);

    if (is_in_use[lane])
        return -EBUSY;
    if (!has_stack[lane]) {
        long err = build_fence(stack);
        if (err == 0)
            err = pc_map_secret(stack, PC_PKEY_STACK_SIZE, PC_READ_WRITE);
        if (err != 0)
            return err;
        has_stack[lane] = true;
        vacate(lane);
    }

    long err = pc_keep_from_swap(stack, PC_PKEY_STACK_SIZE);
    is_in_use[lane] = err == 0;
    return err;
}

static bool is_vacant(uint32_t lane)
{
    uintptr_t token = pc_seats.seat[lane].token;

    return token == 0 || token - pc_stack_of(lane) < PC_PKEY_STACK_SIZE;
}

/* Wipes every stack, unless a thread is on one. */
long pc_seats_reset(void)
{
    for (uint32_t lane = 0; lane < PC_LANE_END; lane++)
        if (!is_vacant(lane))
            return -EBUSY;
    for (uint32_t lane = 0; lane < PC_LANE_END; lane++) {
        uintptr_t stack = pc_stack_of(lane);
        if (is_in_use[lane]) {
            pc_wipe(stack, PC_PKEY_STACK_SIZE);
            PC_TRUSTED(SYS_munlock, stack, PC_PKEY_STACK_SIZE);
            PC_TRUSTED(SYS_madvise, stack - FENCE_MAPPED, FENCE_MAPPED + PC_PKEY_STACK_SIZE,
                       MADV_DONTNEED);
        }
        is_in_use[lane] = false;
        if (has_stack[lane])
            vacate(lane);
    }
    /* An entry of 0 faults inside the gate, which ends the vault. */
    memset(pc_seats.entries, 0, sizeof pc_seats.entries);
    pc_is_alone = false;
    pc_blank_state[24 / sizeof(uint32_t)] = 0x1f80;
    return 0;
}

/* The gate takes the token and then reads `ready`, so one side always sees the other. */
long pc_seats_set_alone(bool is_alone)
{
    if (pc_cause != 0)
        return -EOWNERDEAD;
    pc_is_alone = is_alone;
    for (uint32_t lane = PC_CONTROL_LANE; lane < PC_LANE_END; lane++) {
        struct pc_seat *seat = &pc_seats.seat[lane];
        seat->ready = is_alone && lane != PC_CONTROL_LANE ? 0 : seat->home;
    }
    for (uint32_t lane = PC_FIRST_LANE; lane < PC_LANE_END && is_alone; lane++) {
        const struct pc_seat *seat = &pc_seats.seat[lane];
        if (is_in_use[lane] && seat->vault_fs != 0 && seat->token != seat->home)
            return -EBUSY;
    }
    return 0;
}

void pc_seats_shut(void)
{
    for (uint32_t lane = 0; lane < PC_LANE_END; lane++) {
        struct pc_seat *seat = &pc_seats.seat[lane];
        seat->ready = 0;
        long sleeper = seat->sleeper;
        if (sleeper != 0)
            pc_nudge(sleeper, PC_NUDGE_TO_LOOK);
    }
}
