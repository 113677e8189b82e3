/* Routines about state, time and the vault's life. */
#include <privcall/vault.h>

#include "../pattern.h"
#include "probe_values.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_met = PTHREAD_COND_INITIALIZER;
static int64_t value;
static atomic_int counters[COUNTER_COUNT];
static atomic_int holding;
static uint32_t arrivals;
static PRIVCALL_SHARED atomic_int shared_value = 100;
static __thread int64_t local_value;

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void pass_time(uint32_t milliseconds)
{
    for (int64_t end = now_ms() + milliseconds; now_ms() <= end;)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static uint32_t hold_for(uint32_t milliseconds)
{
    holding++;
    counters[HOLDS_STARTED]++;
    pass_time(milliseconds);
    counters[HOLDS_FINISHED]++;
    holding--;
    return milliseconds;
}

PRIVCALL_DEFINE(counter, int, which)
{
    return counters[which];
}

PRIVCALL_DEFINE(set, int64_t, new_value)
{
    value = new_value;
    return 0;
}

PRIVCALL_DEFINE(get)
{
    return value;
}

PRIVCALL_DEFINE_SETUP(setup_set, int64_t, new_value)
{
    value = new_value;
    return 0;
}

/* Loses updates unless the mutex works. */
PRIVCALL_DEFINE(bump)
{
    pthread_mutex_lock(&mutex);
    int64_t bumped = value + 1;
    if (bumped % 64 == 0)
        pass_time(0);
    value = bumped;
    pthread_mutex_unlock(&mutex);
    return bumped;
}

PRIVCALL_DEFINE(add_shared, int, amount)
{
    return atomic_fetch_add(&shared_value, amount) + amount;
}

PRIVCALL_DEFINE(hold, uint32_t, milliseconds)
{
    return hold_for(milliseconds);
}

PRIVCALL_DEFINE(checksum_later, privcall_in, in, uint32_t, milliseconds)
{
    hold_for(milliseconds);
    return checksum_of(in.data, in.len);
}

PRIVCALL_DEFINE_SETUP(setup_hold, uint32_t, milliseconds)
{
    int started = counters[HOLDS_STARTED];
    bool had_company = holding > 0;

    hold_for(milliseconds);
    if (had_company || counters[HOLDS_STARTED] != started + 1)
        counters[SETUPS_DISTURBED]++;
    return 0;
}

/* Returns only once `count` threads are inside, and checks that each kept its own TLS. */
static int64_t meet_others(uint32_t count)
{
    pthread_mutex_lock(&mutex);
    uint32_t ticket = arrivals++;
    local_value = ticket;
    errno = (int)ticket;
    pthread_cond_broadcast(&all_met);
    while (arrivals < (ticket / count + 1) * count)
        pthread_cond_wait(&all_met, &mutex);
    pthread_mutex_unlock(&mutex);
    return *(volatile int64_t *)&local_value == ticket && errno == (int)ticket ? 0 : -EILSEQ;
}

PRIVCALL_DEFINE(meet, uint32_t, count)
{
    return meet_others(count);
}

PRIVCALL_DEFINE(meet_holding, uint32_t, count, privcall_in, in)
{
    return meet_others(count) + (int64_t)in.len;
}

PRIVCALL_DEFINE(spin)
{
    for (;;)
        counters[HOLDS_STARTED] = 1;
    return 0;
}

/* Keeps integer and floating-point registers busy for the whole call. */
PRIVCALL_DEFINE(compute, uint32_t, rounds)
{
    uint64_t integer = 1;
    double real = 0;

    for (uint32_t i = 0; i < rounds; i++) {
        integer = integer * 6364136223846793005U + i;
        real += i & 7;
    }
    return (int64_t)((integer >> 2) + (uint64_t)real);
}

static void count_prepare(void)
{
    counters[FORKS_PREPARED]++;
}

static void count_parent(void)
{
    counters[FORKS_AS_PARENT]++;
}

static void count_child(void)
{
    counters[FORKS_AS_CHILD]++;
}

PRIVCALL_DEFINE(watch_forks)
{
    return -pthread_atfork(count_prepare, count_parent, count_child);
}

static void count_exit(void)
{
    shared_value++;
}

static void abort_exit(void)
{
    abort();
}

PRIVCALL_DEFINE(bump_shared_at_exit)
{
    return atexit(count_exit) == 0 ? 0 : -ENOMEM;
}

PRIVCALL_DEFINE(crash_at_exit)
{
    return atexit(abort_exit) == 0 ? 0 : -ENOMEM;
}

static void hang(void)
{
    pass_time(UINT32_MAX);
}

PRIVCALL_DEFINE(fail_in_copies, bool, by_hanging)
{
    return -pthread_atfork(NULL, NULL, by_hanging ? hang : abort_exit);
}
