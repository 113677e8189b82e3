#include "vault/files.h"

#include "vault/dispatch.h"

#include <privcall/vault.h>

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define FIRST_READ_SIZE 4095

enum pc_status pc_files_take(struct pc_call *call)
{
    const struct privcall_routine *routine = call->routine;
    int fds[PRIVCALL_MAX_ARGUMENTS];
    size_t count = 0;

    for (unsigned i = 0; i < routine->argument_count; i++)
        count += PRIVCALL_KIND_IS_FD(routine->kinds[i]);
    if (count == 0)
        return PC_DONE;
    if (pc_backend_take_files(call, fds, count) != 0)
        return PC_MALFORMED;
    for (unsigned i = 0, next = 0; i < routine->argument_count; i++) {
        call->sinks[i].has_fd = PRIVCALL_KIND_IS_FD(routine->kinds[i]);
        if (call->sinks[i].has_fd)
            call->sinks[i].fd = fds[next++];
    }
    return PC_DONE;
}

/* The caller shares the file's flags, so a non-blocking one is waited for and not changed. */
static bool worth_retrying(int fd, short event)
{
    struct pollfd ready = {.fd = fd, .events = event};

    if (errno == EAGAIN)
        return poll(&ready, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

static int fail_io(struct pc_call *call, enum pc_status status, int code)
{
    call->io_status = status;
    call->io_error = -code;
    return -code;
}

/* Gives a count, which is 0 at the end of the file, or a negative errno. */
static ssize_t read_some(struct privcall_sink *sink, void *bytes, size_t size)
{
    for (;;) {
        ssize_t count = read(sink->fd, bytes, size);
        if (count == 0)
            sink->is_read = true;
        if (count >= 0)
            return count;
        if (!worth_retrying(sink->fd, POLLIN))
            return fail_io(sink->call, PC_READ_FAILED, errno);
    }
}

/* After one failure, all of a call's streams fail, so that no output can have a gap in it. */
int64_t privcall_sink_read(struct privcall_sink *sink, void *bytes, size_t count)
{
    size_t done = 0;

    while (sink->call->io_error == 0 && done < count && !sink->is_read) {
        ssize_t piece = read_some(sink, (char *)bytes + done, count - done);
        done += piece > 0 ? (size_t)piece : 0;
    }
    return sink->call->io_error != 0 ? sink->call->io_error : (int64_t)done;
}

int privcall_sink_write(struct privcall_sink *sink, const void *bytes, size_t count)
{
    for (size_t done = 0; sink->call->io_error == 0 && done < count;) {
        ssize_t piece = write(sink->fd, (const char *)bytes + done, count - done);
        if (piece > 0)
            done += (size_t)piece;
        else if (piece == 0 || !worth_retrying(sink->fd, POLLOUT))
            return fail_io(sink->call, PC_WRITE_FAILED, piece == 0 ? EIO : errno);
    }
    return sink->call->io_error;
}

/* Adds at most `limit` bytes of the file to the argument's copy. */
static enum pc_status append(struct privcall_sink *copy, size_t limit)
{
    struct pc_buffer *buffer = &copy->buffer;

    if (!pc_buffer_reserve(buffer, buffer->data == NULL ? FIRST_READ_SIZE : 1))
        return PC_NO_MEMORY;
    size_t room = buffer->capacity - buffer->len - 1;
    ssize_t count = read_some(copy, buffer->data + buffer->len, room < limit ? room : limit);
    if (count < 0)
        return PC_READ_FAILED;
    buffer->len += (size_t)count;
    return pc_call_charge(copy->call, (uint64_t)count) ? PC_DONE : PC_TOO_BIG;
}

static enum pc_status read_to_end(struct privcall_sink *copy)
{
    enum pc_status status = PC_DONE;

    while (status == PC_DONE && !copy->is_read)
        status = append(copy, SIZE_MAX);
    return status;
}

static bool ends_with(const struct pc_buffer *line, char last)
{
    return line->len != 0 && line->data[line->len - 1] == last;
}

/* It reads byte by byte, since no other way leaves the rest of a pipe or a terminal unread. */
static enum pc_status read_line(struct privcall_sink *copy, uint64_t *ready)
{
    struct pc_buffer *line = &copy->buffer;

    while (!copy->is_read) {
        if (*ready == 0)
            return PC_MORE_INPUT;
        enum pc_status status = append(copy, 1);
        if (status != PC_DONE)
            return status;
        if (line->len == 0)
            return PC_NO_LINE;
        if (ends_with(line, '\n')) {
            line->len--;
            line->len -= ends_with(line, '\r');
            copy->is_read = true;
        }
        /* A CR after the longest line may yet be part of its end. */
        if (line->len - (!copy->is_read && ends_with(line, '\r')) > PC_MAX_LINE_BYTES)
            return PC_LINE_TOO_LONG;
        *ready = copy->is_read ? 0 : *ready - 1;
    }
    return PC_DONE;
}

enum pc_status pc_files_read(struct pc_call *call, uint64_t ready)
{
    enum pc_status status = PC_DONE;

    for (unsigned i = 0; i < call->routine->argument_count && status == PC_DONE; i++) {
        if (call->routine->kinds[i] == PRIVCALL_KIND_FILE)
            status = read_to_end(&call->sinks[i]);
        else if (call->routine->kinds[i] == PRIVCALL_KIND_LINE)
            status = read_line(&call->sinks[i], &ready);
        call->result = status == PC_MORE_INPUT ? i + 1 : 0;
    }
    return status;
}

enum pc_status pc_files_write(struct pc_call *call)
{
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        struct privcall_sink *copy = &call->sinks[i];
        if (call->routine->kinds[i] == PRIVCALL_KIND_FILE_OUT &&
            privcall_sink_write(copy, copy->buffer.data, copy->buffer.len) != 0)
            return PC_WRITE_FAILED;
    }
    return PC_DONE;
}
