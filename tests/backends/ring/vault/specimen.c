/* A vault that gives away its addresses, and runs whatever code a test sends it. */
#include "marker.h"

#include "abi/ring_vault.h"

#include <privcall/vault.h>

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile uint32_t secret;

PRIVCALL_DEFINE(nothing)
{
    return 0;
}

PRIVCALL_DEFINE(plant)
{
    secret = ~INVERTED_MARKER;
    return (int64_t)(uintptr_t)&secret;
}

PRIVCALL_DEFINE(is_intact)
{
    return secret == ~INVERTED_MARKER;
}

PRIVCALL_DEFINE(hold, uint32_t, rounds)
{
    hold_marker(rounds);
    return 0;
}

/* Leaves with the marker in every general register. ecx and edx are the answer. */
PRIVCALL_DEFINE(leave_at_once)
{
#ifdef __i386__
    __asm__ volatile(".irp register, ebx, ecx, edx, esi, edi, ebp\n\t"
                     "mov %%eax, %%\\register\n\t"
                     ".endr\n\t"
                     "lcall %1, $0"
                     :
                     : "a"(~INVERTED_MARKER), "i"(PC_RING_EXIT_GATE));
#endif
    return -ENOSYS;
}

/* libc gives EDEADLK to a thread that has no id yet. */
PRIVCALL_DEFINE(lock_a_free_lock)
{
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

    return -pthread_rwlock_wrlock(&lock);
}

PRIVCALL_DEFINE(long_sum)
{
    volatile double sum = 0;

    for (int i = 0; i < 100000; i++)
        sum += 0.5 * i;
    return (int64_t)sum << 16;
}

PRIVCALL_DEFINE(stack_address)
{
    return (int64_t)(uintptr_t)__builtin_frame_address(0);
}

PRIVCALL_DEFINE(allocate, uint32_t, size)
{
    void *memory = malloc(size);

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the test wants the memory held */
    return memory != NULL ? (int64_t)(uintptr_t)memory : -ENOMEM;
}

PRIVCALL_DEFINE(rights, uint32_t, selector)
{
    return access_rights(selector);
}

PRIVCALL_DEFINE(swallow, privcall_in, bytes)
{
    return (int64_t)bytes.len;
}

static uint32_t trap(uint32_t number, uint32_t first, uint32_t second, uint32_t third)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(first), "c"(second), "d"(third), "S"(0)
                     : "memory");
    return number;
}

PRIVCALL_DEFINE(trap, uint32_t, number, uint32_t, first, uint32_t, second, uint32_t, third)
{
    return trap(number, first, second, third);
}

/* Calls the bytes as 32-bit code, and gives what they leave in eax. */
PRIVCALL_DEFINE(execute, privcall_in, code)
{
    uintptr_t page = trap(PC_SERVICE_MAP, 0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);

    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    memcpy((void *)page, code.data, code.len);
    return ((uint32_t(*)(void))page)();
    /* NOLINTEND(performance-no-int-to-ptr) */
}
