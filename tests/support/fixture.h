/* The vault under test, on the back end that PRIVCALL_BACKEND names, and data to send it. */
#pragma once

#include "support/harness.h"
#include "support/pattern.h"
#include "support/vaults/probe_values.h"

#include "probe.h"

#include <pthread.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

extern struct privcall_vault *vault;

#define OPTIONS(...)                                                                               \
    (&(struct privcall_options){.size = sizeof(struct privcall_options), __VA_ARGS__})

const char *backend_under_test(void);
bool is_on_pkey(void);
void open_image(const struct privcall_image *image, const struct privcall_options *options);
void open_probe(void);
void open_probe_with(const struct privcall_options *options);
void close_vault(void);

void check_outcome(int outcome, int expected, const char *call, const char *file, int line);
#define assert_ok(call)          check_outcome(call, 0, #call, __FILE__, __LINE__)
#define assert_fails(code, call) check_outcome(call, -(code), #call, __FILE__, __LINE__)

void assert_error_mentions(const char *text);
void assert_alive(void);
void assert_dead(void);

/* The result of a probe routine that must succeed. */
#define ASK(routine, ...)                                                                          \
    ({                                                                                             \
        int64_t result_ = -1;                                                                      \
        assert_ok(probe_##routine(vault, &result_, ##__VA_ARGS__));                                \
        result_;                                                                                   \
    })

/* A probe routine must fail with this errno, and give a result of 0. */
#define REFUSED(code, routine, ...)                                                                \
    do {                                                                                           \
        int64_t result_ = 1;                                                                       \
        assert_fails(code, probe_##routine(vault, &result_, ##__VA_ARGS__));                       \
        assert_int_equal(result_, 0);                                                              \
    } while (0)

/* Exactly `size` bytes of the pattern, on the heap, where ASan sees an overrun. */
unsigned char *new_pattern(size_t size);
void assert_pattern(const void *bytes, size_t size);

/* A descriptor at the start of an unnamed file. */
int file_holding(const void *bytes, size_t size);
int file_of_pattern(size_t size);
void assert_file_holds(int fd, const void *bytes, size_t size);

pthread_t start_thread(void *(*body)(void *), void *argument);
void join_thread(pthread_t thread);
void run_threads(size_t count, void *(*body)(void *));

/* Has three threads inside the vault at once. */
void call_side_by_side(void);

/* Returns once another thread is inside a routine that takes a while. */
pthread_t start_slow_call(void);

/* Reads and writes files of both kinds, forks, and calls from both sides and from new threads. */
void assert_fully_working(void);
