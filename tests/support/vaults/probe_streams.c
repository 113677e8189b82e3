/* Routines that take lines and streams. */
#include <privcall/vault.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char kept_line[64];

PRIVCALL_DEFINE(echo_line, privcall_line, line, privcall_out, out)
{
    return line.data[line.len] == '\0' ? privcall_put(out, line.data, line.len) : -EPROTO;
}

PRIVCALL_DEFINE(join_lines, privcall_in, in, privcall_line, first, privcall_line, second,
                privcall_file, rest, privcall_file_out, out)
{
    return privcall_put(out, in.data, in.len) | privcall_put(out, second.data, second.len) |
           privcall_put(out, first.data, first.len) | privcall_put(out, rest.data, rest.len);
}

PRIVCALL_DEFINE(keep_line, privcall_line, line)
{
    if (line.len > sizeof kept_line)
        return -E2BIG;
    memcpy(kept_line, line.data, line.len);
    return (int64_t)line.len;
}

PRIVCALL_DEFINE(save_line, privcall_stream_out, out, uint32_t, size)
{
    return privcall_write(out, kept_line, size);
}

/* Gives the number of bytes. It fails by itself once that passes `limit`, unless that is 0. */
PRIVCALL_DEFINE(copy_stream, privcall_stream, from, privcall_stream_out, to, uint32_t, piece,
                uint32_t, limit)
{
    char *bytes = malloc(piece);
    int64_t total = bytes ? 0 : -ENOMEM;

    for (int64_t count = piece; total >= 0 && count == piece;) {
        count = privcall_read(from, bytes, piece);
        int err = count < 0 ? (int)count : privcall_write(to, bytes, (size_t)count);
        total = err != 0 ? err : total + count;
        if (limit != 0 && total > limit)
            total = privcall_fail(EBADMSG, "byte %u is bad", limit);
    }
    if (bytes)
        explicit_bzero(bytes, piece);
    free(bytes);
    return total;
}

/* Looks at no result. */
PRIVCALL_DEFINE(copy_carelessly, privcall_stream, from, privcall_stream_out, to, privcall_out, out)
{
    char byte = '?';
    int64_t count = privcall_read(from, &byte, 1);

    privcall_write(to, &byte, 1);
    privcall_put(out, &count, sizeof count);
    return 0;
}
