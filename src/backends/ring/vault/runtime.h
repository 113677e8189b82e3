/* The ring back end's vault half: to libc it is the kernel. It runs in ring 2, as 32-bit code. */
#pragma once

#include "abi/ring_vault.h"
#include "base/page.h"
#include "vault/dispatch.h"

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden) /* much of this runs before libc has relocated anything */

#define PC_FIRST_FILE 3 /* the descriptor of a lane's first file */

/* As entry.S saves them. The order of a system call's arguments is ebx, ecx, edx, esi, edi. */
struct pc_registers {
    uint32_t edi, esi, ebp, esp, ebx, edx, ecx, eax;
    uint32_t return_address;
};

static inline int32_t pc_service(uint32_t service, uint32_t first, uint32_t second, uint32_t third,
                                 uint32_t fourth)
{
    int32_t result;

    __asm__ volatile("int $0x80"
                     : "=a"(result)
                     : "a"(service), "b"(first), "c"(second), "d"(third), "S"(fourth)
                     : "memory");
    return result;
}

static inline bool pc_is_error(int32_t result)
{
    return result < 0 && result >= -PC_MAX_ERRNO;
}

static inline uint32_t pc_address(const volatile void *pointer)
{
    return (uint32_t)(uintptr_t)pointer;
}

/* entry.S */
typedef int64_t pc_ring_thunk(const union privcall_argument *arguments);
typedef void pc_ring_dispatcher(struct pc_call *call, volatile struct pc_frame *frame,
                                void *window);
__attribute__((noreturn)) void pc_ring_serve(pc_ring_dispatcher *dispatch, struct pc_call *call,
                                             volatile struct pc_frame *frame, void *window,
                                             pc_ring_thunk *_Atomic *empty_calls, uint32_t count);
void pc_ring_restore_registers(void);
pc_ring_thunk pc_ring_unchecked_call;

/* main.c */
int64_t pc_ring_check_and_call(uint32_t index);

/* Each of the rest gives what the system call would: a result, or a negative errno. */

/* system_call.c */
extern bool pc_ring_has_tls; /* set once libc has started */
int32_t pc_ring_emulate(const struct pc_registers *registers);

/* memory.c */
int32_t pc_ring_brk(uint32_t end);
int32_t pc_ring_mmap(uint32_t address, uint32_t size, uint32_t protection, uint32_t flags);
int32_t pc_ring_madvise(uint32_t address, uint32_t size, uint32_t advice);

/* threads.c */
extern uint32_t pc_ring_lane_count;
extern bool pc_ring_may_clone; /* set for the runtime's own next fork or thread */
int32_t pc_ring_clone(const struct pc_registers *registers);
int32_t pc_ring_set_thread_area(uint32_t description);
int32_t pc_ring_thread_id(uint32_t lane);

/* time.c. `is_wide` tells a timespec of 64-bit fields from one of 32-bit fields. */
int32_t pc_ring_clock_gettime(uint32_t clock, uint32_t time, bool is_wide);
int32_t pc_ring_clock_nanosleep(uint32_t clock, uint32_t flags, uint32_t time, bool is_wide);
int32_t pc_ring_futex(const struct pc_registers *registers, bool is_wide);

#pragma GCC visibility pop
