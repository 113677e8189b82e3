/* The vault in data/. It crosses the boundary in every way that a built vault can. */
#include <privcall/vault.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static char secret[32];
static size_t secret_len;
static int64_t own_count;
static PRIVCALL_SHARED _Atomic int32_t shared_count;

PRIVCALL_DEFINE_SETUP(load, privcall_file, file)
{
    if (file.len > sizeof secret)
        return -EINVAL;
    memcpy(secret, file.data, file.len);
    secret_len = file.len;
    return 0;
}

PRIVCALL_DEFINE(check, privcall_in, guess)
{
    return guess.len == secret_len && privcall_equal(guess.data, secret, guess.len);
}

PRIVCALL_DEFINE(echo, privcall_in, bytes, privcall_out, copy)
{
    return privcall_put(copy, bytes.data, bytes.len);
}

PRIVCALL_DEFINE(label, privcall_public_in, text, privcall_in, label, privcall_public_out, both)
{
    return privcall_put(both, text.data, text.len) | privcall_put(both, label.data, label.len);
}

PRIVCALL_DEFINE(save, privcall_file_out, file)
{
    return privcall_put(file, secret, secret_len);
}

PRIVCALL_DEFINE(relay, privcall_line, line, privcall_stream, from, privcall_stream_out, to)
{
    char piece[4];
    int64_t count = privcall_read(from, piece, sizeof piece);

    if (count < 0)
        return count;
    privcall_write(to, piece, (size_t)count);
    return privcall_write(to, line.data, line.len);
}

PRIVCALL_DEFINE(complain)
{
    return open("/etc/passwd", O_RDONLY) < 0 ? privcall_fail(errno, "no file %d", 7) : 0;
}

PRIVCALL_DEFINE(add, int8_t, small, uint32_t, medium, int64_t, large)
{
    return large + medium + small;
}

PRIVCALL_DEFINE(count)
{
    return 100 * ++own_count + ++shared_count;
}

PRIVCALL_DEFINE(crash)
{
    __builtin_trap();
}
