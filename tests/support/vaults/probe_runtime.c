/* Routines that use what a vault has, try what it has not, and crash. */
#include <privcall/vault.h>

#include "probe_values.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static int constructed;
static __thread volatile int initialised_local = 7;

__attribute__((constructor)) static void construct(void)
{
    constructed++;
}

PRIVCALL_DEFINE(times_constructed)
{
    return constructed;
}

PRIVCALL_DEFINE(initial_local)
{
    return initialised_local;
}

static int compare_bytes(const void *left, const void *right)
{
    return *(const char *)left - *(const char *)right;
}

PRIVCALL_DEFINE(use_libc, privcall_in, number, privcall_out, out)
{
    char *sorted = strdup(number.data);
    char text[128];

    if (!sorted)
        return -ENOMEM;
    qsort(sorted, number.len, 1, compare_bytes);
    int size = snprintf(text, sizeof text, "%s %.2f", sorted, strtod(number.data, NULL) * 2);
    free(sorted);
    return privcall_put(out, text, size);
}

/* Holds `count` blocks at once, then checks that none overlapped another. */
PRIVCALL_DEFINE(use_heap, uint32_t, count, uint32_t, size)
{
    unsigned char **blocks = calloc(count, sizeof *blocks);
    uint32_t held = 0;
    uint32_t intact = 0;

    for (; blocks && held < count && (blocks[held] = malloc(size)); held++)
        memset(blocks[held], (int)held, size);
    for (uint32_t i = 0; i < held; i++) {
        intact += blocks[i][0] == (unsigned char)i && blocks[i][size - 1] == (unsigned char)i;
        free(blocks[i]);
    }
    free(blocks);
    return held == count ? (int64_t)intact : -ENOMEM;
}

/* Each small piece is written at once, so none can step over the guard, whatever the compiler. */
#pragma GCC diagnostic ignored "-Walloca"

PRIVCALL_DEFINE(use_stack, uint32_t, size)
{
    for (uint32_t used = 0; used < size; used += 1024)
        *(volatile char *)alloca(1024) = 1;
    return size;
}

PRIVCALL_DEFINE(read_clock, int, clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) == 0 ? now.tv_sec * 1000LL + now.tv_nsec / 1000000 : -errno;
}

PRIVCALL_DEFINE(read_time)
{
    return time(NULL);
}

PRIVCALL_DEFINE(draw_random)
{
    uint64_t drawn;

    return getrandom(&drawn, sizeof drawn, 0) == sizeof drawn ? (int64_t)(drawn >> 1) : -errno;
}

PRIVCALL_DEFINE(identity)
{
    return getpid();
}

PRIVCALL_DEFINE(equal, privcall_in, left, privcall_in, right)
{
    return privcall_equal(left.data, right.data, left.len);
}

PRIVCALL_DEFINE(system_call, long, number, long, a, long, b, long, c, long, d, long, e)
{
    long result = syscall(number, a, b, c, d, e, 0L);

    return result == -1 ? -errno : result;
}

static int return_zero(__attribute__((unused)) void *unused)
{
    return 0;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static bool succeeds(int what, const char *path)
{
    pthread_t thread;

    switch (what) {
    case TO_OPEN:
        return open(path, O_RDONLY) >= 0;
    case TO_FOPEN: {
        FILE *file = fopen(path, "r");
        return file && fclose(file) == 0;
    }
    case TO_CREATE:
        return creat(path, 0600) >= 0;
    case TO_SOCKET:
        return socket(AF_INET, SOCK_STREAM, 0) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
    case TO_FORK:
        return fork() >= 0;
    case TO_START_THREAD:
        errno = pthread_create(&thread, NULL, do_nothing, NULL);
        return errno == 0;
    case TO_START_C11_THREAD:
        errno = EAGAIN;
        return thrd_create(&(thrd_t){0}, return_zero, NULL) == thrd_success;
    case TO_DAEMONISE:
        return daemon(1, 1) == 0;
    case TO_EXEC:
        return execl(path, path, (char *)NULL) == 0;
    default:
        abort();
    }
}

/* Gives the errno of the failure, or 0. */
PRIVCALL_DEFINE(attempt, int, what, privcall_in, path)
{
    return succeeds(what, path.data) ? 0 : errno;
}

static int64_t crash(int how, int zero)
{
    static volatile char *volatile nowhere;

    switch (how) {
    case BY_SEGV:
        return *nowhere; /* NOLINT(clang-analyzer-core.NullDereference) */
    case BY_ABORT:
        abort();
    case BY_EXIT:
        exit(zero);
    case BY_THREAD_EXIT:
        pthread_exit(NULL);
    case BY_STACK_OVERFLOW:
        for (;;)
            *(volatile char *)alloca(1024) = 1;
    case BY_BAD_INSTRUCTION:
        __builtin_trap();
    default:
        return 1000 / zero;
    }
}

PRIVCALL_DEFINE(crash, int, how, int, zero)
{
    return crash(how, zero);
}

/* As a library that complains, and then gives up. */
PRIVCALL_DEFINE(attempt_and_give, int, what, privcall_in, path, int64_t, result)
{
    if (!succeeds(what, path.data)) {
        perror(path.data);
        puts("giving up");
    }
    return result;
}

PRIVCALL_DEFINE(attempt_and_crash, int, what, privcall_in, path, int, how)
{
    return succeeds(what, path.data) ? 0 : crash(how, 1);
}

PRIVCALL_DEFINE(allocate_half_of_all_addresses)
{
    void *volatile block = malloc(PTRDIFF_MAX - 4096);
    int64_t result = block ? 0 : -errno;

    free(block);
    return result;
}
