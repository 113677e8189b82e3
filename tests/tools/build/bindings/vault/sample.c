/* The vault that each language's checks call. */
#include <privcall/vault.h>

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static atomic_int runs, waiters, is_released;

PRIVCALL_DEFINE_SETUP(load, privcall_file, key)
{
    return (int64_t)key.len;
}

PRIVCALL_DEFINE(show_signed, int8_t, a, short, b, int, c, long long, d, bool, e, privcall_out, text)
{
    char line[80];
    int len = snprintf(line, sizeof line, "%d %d %d %lld %d", a, b, c, d, e);

    return privcall_put(text, line, (size_t)len);
}

PRIVCALL_DEFINE(show_unsigned, uint8_t, a, uint16_t, b, unsigned, c, unsigned long long, d,
                privcall_out, text)
{
    char line[80];
    int len = snprintf(line, sizeof line, "%u %u %u %llu", a, b, c, d);

    return privcall_put(text, line, (size_t)len);
}

/* Returns how often it has run. */
PRIVCALL_DEFINE(swap, privcall_public_in, left, privcall_out, first, privcall_in, right,
                privcall_public_out, second)
{
    (void)!privcall_put(first, right.data, right.len);
    (void)!privcall_put(second, left.data, left.len);
    return ++runs;
}

PRIVCALL_DEFINE(copy, privcall_file, from, privcall_file_out, to)
{
    return privcall_put(to, from.data, from.len);
}

PRIVCALL_DEFINE(relay, privcall_line, title, privcall_stream, from, privcall_stream_out, to)
{
    char piece[4096];
    int64_t len;

    if (title.len == 0)
        return privcall_fail(ENOKEY, "the title is 100%% empty");
    (void)privcall_write(to, title.data, title.len);
    while ((len = privcall_read(from, piece, sizeof piece)) > 0)
        (void)privcall_write(to, piece, (size_t)len);
    return (int64_t)title.len;
}

PRIVCALL_DEFINE(give, int64_t, value)
{
    return value;
}

PRIVCALL_DEFINE(crash)
{
    abort();
}

/* Returns a while after the release, so that a close can come in between. */
PRIVCALL_DEFINE(wait)
{
    waiters++;
    while (!is_released)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return 1;
}

PRIVCALL_DEFINE(release)
{
    if (waiters == 0)
        return 0;
    is_released = 1;
    return 1;
}

PRIVCALL_DEFINE(waiting)
{
    return waiters;
}

/* From here on, the names are those of the languages and of the generated code. */
PRIVCALL_DEFINE(close, int, self, int, type, int, len, int, err, int, result, int, call)
{
    return self + type + len + err + result + call;
}

PRIVCALL_DEFINE(lock, privcall_out, out, int, out_room, int, outRoom, int, _, int, l, int, nil)
{
    return privcall_put(out, "x", 1) + out_room + outRoom + _ + l + nil;
}

PRIVCALL_DEFINE(getHTTPKey, privcall_in, pointer, privcall_file, syscall, int, v, int, C, int, None)
{
    return (int64_t)(pointer.len + syscall.len) + v + C + None;
}

#define CONSTANT(name, value)                                                                      \
    PRIVCALL_DEFINE(name)                                                                          \
    {                                                                                              \
        return value;                                                                              \
    }

CONSTANT(import, 1)
CONSTANT(bytes, 2)
CONSTANT(int, 3)
CONSTANT(new, 4)
CONSTANT(into, 5)
CONSTANT(__init__, 6)
CONSTANT(read_byte, 7)
CONSTANT(open, 8)
CONSTANT(_2fa, 9)
CONSTANT(len, 10)
CONSTANT(drop, 11)
CONSTANT(self, 12)
