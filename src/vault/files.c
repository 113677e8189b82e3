#include "vault/files.h"

#include "vault/dispatch.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define FIRST_READ_SIZE 4095

static bool is_file(uint8_t kind)
{
    return kind == PRIVCALL_KIND_FILE || kind == PRIVCALL_KIND_FILE_OUT;
}

enum pc_status pc_files_take(struct pc_call *call)
{
    const struct privcall_routine *routine = call->routine;
    int fds[PRIVCALL_MAX_ARGUMENTS];
    size_t count = 0;

    for (unsigned i = 0; i < routine->argument_count; i++)
        count += is_file(routine->kinds[i]);
    if (count == 0)
        return PC_DONE;
    if (pc_backend_take_files(call, fds, count) != 0)
        return PC_MALFORMED;
    for (unsigned i = 0, next = 0; i < routine->argument_count; i++) {
        call->sinks[i].has_fd = is_file(routine->kinds[i]);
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

static enum pc_status read_to_end(struct pc_call *call, struct privcall_sink *copy)
{
    struct pc_buffer *buffer = &copy->buffer;

    for (;;) {
        if (!pc_buffer_reserve(buffer, buffer->data == NULL ? FIRST_READ_SIZE : 1))
            return PC_NO_MEMORY;
        ssize_t count =
            read(copy->fd, buffer->data + buffer->len, buffer->capacity - buffer->len - 1);
        if (count == 0)
            return PC_DONE;
        if (count > 0) {
            buffer->len += (size_t)count;
            if (!pc_call_charge(call, (uint64_t)count))
                return PC_TOO_BIG;
        } else if (!worth_retrying(copy->fd, POLLIN)) {
            call->result = -errno;
            return PC_READ_FAILED;
        }
    }
}

static enum pc_status write_all(struct pc_call *call, struct privcall_sink *copy)
{
    const struct pc_buffer *buffer = &copy->buffer;

    for (size_t done = 0; done < buffer->len;) {
        ssize_t count = write(copy->fd, buffer->data + done, buffer->len - done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0 || !worth_retrying(copy->fd, POLLOUT)) {
            call->result = count == 0 ? -EIO : -errno;
            return PC_WRITE_FAILED;
        }
    }
    return PC_DONE;
}

static enum pc_status for_each(struct pc_call *call, uint8_t kind,
                               enum pc_status (*move)(struct pc_call *, struct privcall_sink *))
{
    enum pc_status status = PC_DONE;

    for (unsigned i = 0; i < call->routine->argument_count && status == PC_DONE; i++)
        if (call->routine->kinds[i] == kind)
            status = move(call, &call->sinks[i]);
    return status;
}

enum pc_status pc_files_read(struct pc_call *call)
{
    return for_each(call, PRIVCALL_KIND_FILE, read_to_end);
}

enum pc_status pc_files_write(struct pc_call *call)
{
    return for_each(call, PRIVCALL_KIND_FILE_OUT, write_all);
}
