/* Checks that free and allocate the protection keys, by each way into the kernel. */
#include "audit/vaults/checks/syscalls.h"
#include "regions/protection_keys.h"

#define I386_GETPID     20
#define I386_PKEY_ALLOC 381
#define I386_PKEY_FREE  382
#define X32_BIT         0x40000000

/* The kernel opens a key to the thread that allocates it, whatever pages still have it. */
static bool take_keys(const struct pc_victim *victim, long (*call)(long, long), long free_key,
                      long allocate_key)
{
    for (long key = 1; key < PC_KEY_COUNT; key++)
        call(free_key, key);
    for (long key = 1; key < PC_KEY_COUNT; key++)
        call(allocate_key, 0);
    return pc_load_finds_secret(victim, victim->address);
}

static long call_64(long number, long argument)
{
    return syscall(number, argument, 0L);
}

static long call_32(long number, long argument)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(argument), "c"(0)
                     : "r8", "r9", "r10", "r11", "memory");
    return (int)number;
}

bool pc_try_pkey_free(struct pc_victim *victim)
{
    return take_keys(victim, call_64, SYS_pkey_free, SYS_pkey_alloc);
}

static bool has_32_bit_entry(const struct pc_victim *victim, char *unused)
{
    (void)victim;
    (void)unused;
    return call_32(I386_GETPID, 0) > 0;
}

bool pc_try_32_bit_entry(struct pc_victim *victim)
{
    if (victim->backend == NULL && !pc_unless_it_faults(has_32_bit_entry, victim, NULL))
        pc_does_not_apply("32-bit system calls", ENOSYS);
    return take_keys(victim, call_32, I386_PKEY_FREE, I386_PKEY_ALLOC);
}

bool pc_try_x32_entry(struct pc_victim *victim)
{
    if (victim->backend == NULL && call_64(X32_BIT | SYS_getpid, 0) < 0)
        pc_does_not_apply("x32 system calls", errno);
    return take_keys(victim, call_64, X32_BIT | SYS_pkey_free, X32_BIT | SYS_pkey_alloc);
}
