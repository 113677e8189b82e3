/* Where the guard is, and the library's way to its service gate. */
#include "backends/pkey/host/guard.h"

uintptr_t pc_arena_start;

long pc_guard_call(enum pc_service service, long a, long b, long c, long d, long e)
{
    long (*gate)(long, long, long, long, long, long) =
        pc_pointer_to(pc_arena_start + pc_guard_header()->service);

    uint64_t mask = pc_block_signals();
    long result = gate(service, a, b, c, d, e);
    pc_set_signal_mask(mask);
    return result;
}
