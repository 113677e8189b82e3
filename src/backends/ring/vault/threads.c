/* libc's threads become lanes, and its fork a copy of the vault. */
#include "backends/ring/vault/runtime.h"

#include "vault/support.h"

#include <asm/ldt.h>
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <unistd.h>

uint32_t pc_ring_lane_count = 1;
bool pc_ring_may_clone;

int32_t pc_ring_set_thread_area(uint32_t description)
{
    struct user_desc *segment = pc_pointer_to(description);

    segment->entry_number = PC_RING_TLS_ENTRY;
    return pc_service(PC_SERVICE_SET_TLS, segment->base_addr, 0, 0, 0);
}

/* A mutex on a shared page records its owner's id, so ids differ between copies too. */
int32_t pc_ring_thread_id(uint32_t lane)
{
    return (int32_t)(((uint32_t)getpid() * (PC_RING_LANES + 1) + lane + 1) & FUTEX_TID_MASK);
}

static void store_thread_id(uint32_t address, uint32_t lane)
{
    *(int32_t *)pc_pointer_to(address) = pc_ring_thread_id(lane);
}

/* The lane's first step returns from this system call with 0, on the new stack. */
static int32_t clone_thread(const struct pc_registers *registers)
{
    const struct user_desc *segment = pc_pointer_to(registers->esi);
    struct pc_registers *start = (struct pc_registers *)pc_pointer_to(registers->ecx) - 1;

    *start = *registers;
    start->eax = 0;
    /* First, since the program may enter the lane at once, and hold this one back for ever. */
    store_thread_id(registers->edx, pc_ring_lane_count);

    int32_t lane = pc_service(PC_SERVICE_ADD_LANE, (uint32_t)(uintptr_t)pc_ring_restore_registers,
                              pc_address(start), segment->base_addr, 0);
    return lane < 0 ? lane : pc_ring_thread_id((uint32_t)lane);
}

static int32_t clone_vault(const struct pc_registers *registers)
{
    int32_t id = pc_service(PC_SERVICE_COPY, 0, 0, 0, 0);

    if (id == 0) {
        pc_renew_process_id();
        store_thread_id(registers->edi, 0);
    }
    return id;
}

int32_t pc_ring_clone(const struct pc_registers *registers)
{
    if (!pc_ring_may_clone)
        return -ENOSYS;
    pc_ring_may_clone = false;
    return registers->ebx & CLONE_THREAD ? clone_thread(registers) : clone_vault(registers);
}
