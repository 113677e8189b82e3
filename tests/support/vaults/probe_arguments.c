/* Routines that show what arrived, and send back what they are told to. */
#include <privcall/vault.h>

#include "../pattern.h"

#include <errno.h>

static int last_put;

PRIVCALL_DEFINE(answer)
{
    return 42;
}

PRIVCALL_DEFINE(give, int64_t, value)
{
    return value;
}

PRIVCALL_DEFINE(signed_widths, int8_t, a, int16_t, b, int32_t, c, int64_t, d, char, e, privcall_out,
                out)
{
    const int64_t seen[] = {a, b, c, d, e};

    return privcall_put(out, seen, sizeof seen);
}

PRIVCALL_DEFINE(unsigned_widths, uint8_t, a, uint16_t, b, uint32_t, c, uint64_t, d, bool, e,
                privcall_out, out)
{
    const uint64_t seen[] = {a, b, c, d, e};

    return privcall_put(out, seen, sizeof seen);
}

PRIVCALL_DEFINE(add_native, long, a, size_t, b)
{
    return (int64_t)a + (int64_t)b;
}

PRIVCALL_DEFINE(size_of_long)
{
    return sizeof(long);
}

PRIVCALL_DEFINE(digits, int, a, unsigned, b, short, c, long long, d, unsigned char, e,
                unsigned long long, f)
{
    return a * 100000LL + b * 10000LL + c * 1000LL + d * 100 + e * 10LL + (int64_t)f;
}

PRIVCALL_DEFINE(checksum, privcall_in, in)
{
    return in.data[in.len] == '\0' ? (int64_t)checksum_of(in.data, in.len) : -EILSEQ;
}

PRIVCALL_DEFINE(file_checksum, privcall_file, file)
{
    return checksum_of(file.data, file.len);
}

PRIVCALL_DEFINE(echo, privcall_in, in, privcall_out, out)
{
    last_put = privcall_put(out, in.data, in.len);
    return (int64_t)in.len;
}

PRIVCALL_DEFINE(last_put_errno)
{
    return -last_put;
}

PRIVCALL_DEFINE(copy_file, privcall_file, from, privcall_file_out, to)
{
    int err = privcall_put(to, from.data, from.len);

    return err ? err : (int64_t)from.len;
}

/* Puts the pattern in pieces that do not divide the window, and takes no notice of failure. */
static int64_t put_pattern(privcall_out out, uint32_t size)
{
    unsigned char piece[3001];

    for (size_t at = 0; at < size; at += sizeof piece) {
        size_t count = size - at < sizeof piece ? size - at : sizeof piece;

        write_pattern(piece, at, count);
        last_put = privcall_put(out, piece, count);
    }
    return size;
}

PRIVCALL_DEFINE(fill, uint32_t, size, privcall_out, out)
{
    return put_pattern(out, size);
}

PRIVCALL_DEFINE(fill_file, uint32_t, size, privcall_file_out, out)
{
    return put_pattern((privcall_out){out.sink}, size);
}

PRIVCALL_DEFINE(swap, privcall_in, a, privcall_out, gets_b, privcall_in, b, privcall_out, gets_a)
{
    if (a.data[a.len] != '\0' || b.data[b.len] != '\0')
        return -EILSEQ;
    return privcall_put(gets_a, a.data, a.len) | privcall_put(gets_b, b.data, b.len);
}

/* Sends its input and both files to each output, then returns `result`. */
PRIVCALL_DEFINE(join, privcall_file, first, privcall_in, middle, privcall_file, last, privcall_out,
                out, privcall_file_out, file_out, int64_t, result)
{
    const privcall_in parts[] = {{first.data, first.len}, middle, {last.data, last.len}};

    for (size_t i = 0; i < 3; i++) {
        last_put = privcall_put(out, parts[i].data, parts[i].len);
        last_put = privcall_put(file_out, parts[i].data, parts[i].len);
    }
    return result;
}

static int64_t value_to_give;

PRIVCALL_DEFINE(give_later, int64_t, value)
{
    value_to_give = value;
    return 0;
}

/* A routine without arguments has a way of its own on each back end. */
PRIVCALL_DEFINE(give_now)
{
    return value_to_give;
}

/* Uses up one ticket, and gives its number, but only once both outputs are sure to fit. */
PRIVCALL_DEFINE(take_ticket, uint32_t, size, privcall_out, first, privcall_out, second)
{
    static int tickets;

    if (privcall_reserve(first, size) | privcall_reserve(second, size))
        return -ENOSPC;
    put_pattern(first, size);
    put_pattern(second, size / 2);
    return ++tickets;
}

PRIVCALL_DEFINE(room_after, uint32_t, size, privcall_out, out)
{
    put_pattern(out, size);
    return (int64_t)privcall_room(out);
}
