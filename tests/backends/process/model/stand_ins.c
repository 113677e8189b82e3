/* The kernel and libc, as the scenarios see them. The test links each __wrap_NAME for NAME. */
#include "checker.h"

#include "base/futex.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

/* Longer than any spin, so that each ends at its first look at the clock. */
#define TICK_NS 100000

uint64_t clock_ns;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = pc_timespec(clock_ns += TICK_NS);
    return 0;
}

/* Any call but futex does nothing. The one FUTEX_WAKE_OP clears FUTEX_WAITERS. */
long __wrap_syscall(long number, void *address, int operation, uint32_t value)
{
    if (number == SYS_futex && operation == FUTEX_WAIT_BITSET)
        checker_futex_wait(address, value);
    else if (number == SYS_futex)
        checker_futex_wake(address, operation == FUTEX_WAKE_OP ? FUTEX_WAITERS : 0);
    return 0;
}

int __wrap_sched_yield(void)
{
    checker_yield();
    return 0;
}

int __wrap_sched_getcpu(void)
{
    return 0;
}

int __wrap_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cpus)
{
    (void)thread;
    memset(cpus, 0xff, size);
    return 0;
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    (void)attributes;
    *thread = (pthread_t)checker_start(function, argument);
    return 0;
}

int __wrap_pthread_clockjoin_np(pthread_t thread)
{
    checker_join((void *)thread);
    return 0;
}

int __wrap_pthread_rwlock_rdlock(void)
{
    checker_lock(false);
    return 0;
}

int __wrap_pthread_rwlock_wrlock(void)
{
    checker_lock(true);
    return 0;
}

int __wrap_pthread_rwlock_unlock(void)
{
    checker_unlock();
    return 0;
}

void *__wrap_memcpy(void *to, const void *from, size_t size)
{
    __tsan_read_range(from, size);
    __tsan_write_range(to, size);
    return memmove(to, from, size);
}

void __wrap_explicit_bzero(void *start, size_t size)
{
    __tsan_write_range(start, size);
    memset(start, 0, size);
}

/* Nothing confines the program. */

bool __wrap_pc_has_met_filter(void)
{
    return false;
}

bool __wrap_pc_sandbox_may_call(void)
{
    return true;
}

int __wrap_pc_explain_denial(int err)
{
    return err;
}

/* The checker has its own stacks, and no helper dies or grows here. */

void *__wrap_pc_stack_create(void)
{
    static char unused;

    return &unused;
}

void __wrap_pc_stack_destroy(void)
{
}

void __wrap_pc_crash_use_stack(void)
{
}

void __wrap_pc_connection_register_reply_futex(void)
{
}

void __wrap_pc_memory_lock_new_heap(void)
{
}
