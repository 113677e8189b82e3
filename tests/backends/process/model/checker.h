/* What the scenarios and their stand-ins for the kernel ask of the checker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The checker runs the scenario once for each schedule. Every atomic is zero at the start. */
typedef void scenario(void);
scenario *find_scenario(const char *name);

/* Looks for data races in this range, and nowhere else. */
void checker_watch(const void *start, size_t size);
void checker_require(bool condition);

/* A scenario may start two threads beside its own. */
void *checker_start(void *(*function)(void *), void *argument);
void checker_join(void *thread);
void checker_yield(void);

/* There is one read-write lock. */
void checker_lock(bool is_exclusive);
void checker_unlock(void);

void checker_futex_wait(void *address, uint32_t expected);
void checker_futex_wake(void *address, uint32_t bits_to_clear);

/* For accesses that the compiler does not see. */
void __tsan_read_range(const void *address, size_t size);
void __tsan_write_range(void *address, size_t size);
