/*
 * The library's threads, for ThreadSanitizer to watch. With PLANT_FAULT in the environment, the
 * registry has no lock.
 */
#include "host/registry.h"
#include "support/fixture.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define THREADS 8

__typeof__(pc_registry_lock) __real_pc_registry_lock, __wrap_pc_registry_lock;
__typeof__(pc_registry_unlock) __real_pc_registry_unlock, __wrap_pc_registry_unlock;

void __wrap_pc_registry_lock(void)
{
    if (!getenv("PLANT_FAULT"))
        __real_pc_registry_lock();
}

void __wrap_pc_registry_unlock(void)
{
    if (!getenv("PLANT_FAULT"))
        __real_pc_registry_unlock();
}

/* ThreadSanitizer takes every clone for a fork, and corrupts itself where memory is shared. */
int __clone(int (*body)(void *), void *stack, int flags, void *argument, ...);
int __wrap_clone(int (*body)(void *), void *stack, int flags, void *argument);

int __wrap_clone(int (*body)(void *), void *stack, int flags, void *argument)
{
    return __clone(body, stack, flags, argument);
}

static void call_in_each_way(int round)
{
    size_t size = round % 16 == 0 ? 300 * KIB : 100;
    unsigned char *sent = new_pattern(size);
    unsigned char *received = malloc(size);
    int file = file_holding(sent, 100);

    assert_int_equal(ASK(give, round), round);
    REFUSED(EIO, give, -EIO);
    ASK(echo, sent, size, received, &size);
    require(memcmp(sent, received, size) == 0);
    assert_int_equal(ASK(file_checksum, file), checksum_of(sent, 100));
    close(file);
    free(received);
    free(sent);
}

static void *call_lock_and_fork(void *unused)
{
    for (int round = 0; round < 40; round++) {
        call_in_each_way(round);
        if (round == 10)
            assert_ok(privcall_lock(vault));
        if (round % 20 == 5) {
            IN_CHILD ()
                call_in_each_way(1);
        }
    }
    return unused;
}

TEST(calls_the_lock_and_forks_do_not_race)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    run_threads(THREADS, call_lock_and_fork);
    close_vault();
}

static void *call_densely(void *unused)
{
    for (int round = 0; round < 5000; round++)
        assert_int_equal(ASK(give, round), round);
    return unused;
}

TEST(dense_calls_do_not_race)
{
    open_probe();
    run_threads(2, call_densely);
    close_vault();
}

static void *call_and_crash(void *unused)
{
    for (int round = 1; round <= 100; round++) {
        int64_t result;
        int err = round % 40 == 0 ? probe_crash(vault, &result, BY_SEGV, 0)
                                  : probe_give(vault, &result, round);
        require(err == -EOWNERDEAD ? privcall_error()[0] != '\0' : result == round);
    }
    return unused;
}

TEST(deaths_and_restarts_do_not_race)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    run_threads(THREADS, call_and_crash);
    assert_alive();
    close_vault();
}

static void *open_fork_and_close(void *unused)
{
    for (int round = 0; round < 4; round++) {
        struct privcall_vault *own;
        assert_ok(privcall_open(&own, &probe_image, NULL));
        if (round == 2) {
            IN_CHILD ()
                assert_ok(probe_answer(own, NULL));
        }
        assert_ok(probe_answer(own, NULL));
        privcall_close(own);
    }
    return unused;
}

TEST(opening_and_closing_do_not_race)
{
    run_threads(THREADS, open_fork_and_close);
}
