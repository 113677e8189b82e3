/*
 * Runs each cmocka test in a process of its own, under a time limit. So a test may change anything
 * about its process, and may assert in threads and children too.
 *
 *     PROGRAM [PATTERN]...     runs the tests whose names match a shell pattern; !PATTERN excludes
 */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <unistd.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Not 0, so that a stray exit() is no pass. */
#define PASSED 42

/* How long a test waits for what should happen at once. Generous, for the emulator's sake. */
#define PATIENCE_MS 10000

void register_test(const char *name, CMUnitTestFunction body);

/* Marks may follow the name, as in TEST(name, SLOW). They are for cmocka.py, which lists them. */
#define TEST(name, ...)                                                                            \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_test(#name, name);                                                                \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

/* Unlike assert_true, tells static analysis that a failure does not return. */
#define require(condition)                                                                         \
    ((condition) ? (void)0 : fail_requirement(#condition, __FILE__, __LINE__))
_Noreturn void fail_requirement(const char *condition, const char *file, int line);

/* For a call that gives -1 and errno. */
#define assert_errno(code, call)                                                                   \
    do {                                                                                           \
        require((call) == -1);                                                                     \
        assert_int_equal(errno, code);                                                             \
    } while (0)

#define assert_eventually(condition)                                                               \
    for (int64_t limit_ = now_ms() + PATIENCE_MS; !(condition); sleep_ms(1))                       \
    require(now_ms() < limit_ && #condition[0])

/* Runs the block that follows in a child, and waits for it to pass. */
#define IN_CHILD()                                                                                 \
    while (enter_child())                                                                          \
        for (;; _exit(PASSED))

/* The same without waiting; `pid` is the child's. */
#define IN_BACKGROUND(pid)                                                                         \
    while (((pid) = start_child()) == 0)                                                           \
        for (;; _exit(PASSED))

pid_t start_child(void);
bool enter_child(void);
int wait_status(pid_t child);
void assert_passed(pid_t child);

/* dump_core() ends its process in a way that a failed assertion does not. */
void allow_core_dumps(void);
_Noreturn void dump_core(void);
void assert_dumped_core(pid_t child);

int64_t now_ms(void);
void sleep_ms(unsigned milliseconds);

/* Zeroed memory that children share. */
void *shared_memory(size_t size);

/* An empty folder, removed after the test. */
const char *scratch_folder(void);
