/* Function pointers and return addresses. The cases named "hidden" fail where they are plain. */
#include "check.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef int (*operation)(int);

struct table {
    const char *name;
    operation first, others[2];
};

static int twice(int x)
{
    return 2 * x;
}

static const struct table tables[] = {{"a", twice, {abs}}, {"b", abs, {NULL, twice}}};
static operation hook = twice, unset;
static volatile sig_atomic_t signalled;
static bool started;
static jmp_buf landing;

static int apply(operation given, int x)
{
    CHECK(sizeof &given == 8);
    return given(x);
}

static void replace(operation *place)
{
    *place = *place == twice ? abs : twice;
}

static void function_pointers_work_wherever_they_lie(void)
{
    operation plain = hook, addressed = twice, array[3] = {abs, twice};
    struct table copy = tables[1], *zeroed = calloc(1, sizeof *zeroed);
    replace(&addressed);
    replace(&hook);
    replace(&copy.others[1]);
    replace(array);
    CHECK(plain(-2) == -4 && addressed(-2) == 2 && hook(-2) == 2 && !unset);
    CHECK(array[0](-2) == -4 && array[1](3) == 6 && !array[2] && !zeroed->others[1]);
    CHECK(copy.first(-2) == 2 && !copy.others[0] && apply(copy.others[1], -2) == 2);
    CHECK((*tables[0].first)(4) == 8);
    free(zeroed);
}

static void note(int number)
{
    signalled = number;
}

static void start(void)
{
    started = true;
}

static void (*starter)(void) __attribute__((used, section(".init_array"))) = start;

static void the_c_library_gets_plain_function_pointers(void)
{
    CHECK(started);
    struct sigaction action = {.sa_handler = note}, found;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0 && signalled == SIGUSR1);
    CHECK(sigaction(SIGUSR1, NULL, &found) == 0 && found.sa_handler == note);
}

static void function_pointers_are_hidden(void)
{
    struct table local = {.first = twice};
    uint32_t low = (uintptr_t)twice;
    CHECK(!shows(&local, sizeof local, low) && !shows(tables, sizeof tables, low));
    CHECK(!shows(&hook, sizeof hook, low));
}

static __attribute__((noinline)) long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __attribute__((noinline)) long jump(long n)
{
    __attribute__((musttail)) return fibonacci(n);
}

static __attribute__((noinline)) double half(double x)
{
    return x / 2;
}

static void *in_thread(void *result)
{
    *(long *)result = fibonacci(6);
    return result;
}

static void functions_return_in_every_way(void)
{
    volatile long ten = 10;
    CHECK(jump(ten) == 55 && half((double)ten) == 5);
    if (!setjmp(landing))
        longjmp(landing, 1);
    pthread_t thread;
    long result = 0;
    CHECK(pthread_create(&thread, NULL, in_thread, &result) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && result == 8);
    int status = -1;
    pid_t child = fork();
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

static void count(void *cleanups)
{
    ++*(int *)cleanups;
}

static __attribute__((noinline)) void leave(void *cleanups)
{
    pthread_cleanup_push(count, cleanups);
    pthread_exit(cleanups);
    pthread_cleanup_pop(0);
}

static void *exiting(void *cleanups)
{
    pthread_cleanup_push(count, cleanups);
    leave(cleanups);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *waiting(void *cleanups)
{
    pthread_cleanup_push(count, cleanups);
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void a_thread_may_exit_or_be_cancelled(void)
{
    pthread_t thread;
    int cleanups = 0;
    void *result = NULL;
    CHECK(pthread_create(&thread, NULL, exiting, &cleanups) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == &cleanups && cleanups == 2);
    CHECK(pthread_create(&thread, NULL, waiting, &cleanups) == 0 && pthread_cancel(thread) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && cleanups == 3);
}

static __attribute__((noinline)) void return_addresses_are_hidden(void)
{
    extern const char __executable_start[], etext[];
    uintptr_t saved = ((volatile uintptr_t *)__builtin_frame_address(0))[1];
    CHECK(saved < (uintptr_t)__executable_start || saved >= (uintptr_t)etext);
}

int main(int argc, char **argv)
{
    return !(argc == 2 &&
             (CASE(function_pointers_work_wherever_they_lie) ||
              CASE(the_c_library_gets_plain_function_pointers) ||
              CASE(function_pointers_are_hidden) || CASE(functions_return_in_every_way) ||
              CASE(a_thread_may_exit_or_be_cancelled) || CASE(return_addresses_are_hidden)));
}
