#include "vault/call.h"

#include <privcall/vault.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

static size_t piece_size(const struct pc_call *call)
{
    return call->window_left < PC_WINDOW_SIZE ? call->window_left : PC_WINDOW_SIZE;
}

bool pc_call_copy_in(struct pc_call *call, const void *window)
{
    size_t piece = piece_size(call);
    size_t used = 0;

    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        struct privcall_sink *copy = &call->sinks[i];
        if (!PRIVCALL_KIND_IS_IN(call->routine->kinds[i]) || copy->is_shared)
            continue;
        size_t missing = copy->room - copy->buffer.len;
        size_t count = missing < piece - used ? missing : piece - used;
        memcpy(copy->buffer.data + copy->buffer.len, (const char *)window + used, count);
        copy->buffer.len += count;
        used += count;
        if (count < missing)
            return false;
    }
    return true;
}

bool pc_call_copy_out(struct pc_call *call, void *window)
{
    size_t piece = piece_size(call);
    size_t skip = call->streamed;
    size_t used = 0;

    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        const struct pc_buffer *buffer = &call->sinks[i].buffer;
        if (!PRIVCALL_KIND_IS_OUT(call->routine->kinds[i]) || call->sinks[i].is_shared)
            continue;
        if (skip >= buffer->len) {
            skip -= buffer->len;
            continue;
        }
        size_t left = buffer->len - skip;
        size_t count = left < piece - used ? left : piece - used;
        memcpy((char *)window + used, buffer->data + skip, count);
        call->streamed += count;
        used += count;
        skip = 0;
        if (count < left)
            return false;
    }
    return true;
}

void pc_call_reset(struct pc_call *call)
{
    if (call->routine == NULL)
        return;
    for (unsigned i = 0; i < call->routine->argument_count; i++) {
        struct privcall_sink *copy = &call->sinks[i];
        if (!copy->is_shared)
            pc_buffer_release(&copy->buffer);
        if (copy->has_fd)
            close(copy->fd);
        *copy = (struct privcall_sink){0};
        call->arguments[i].integer = 0;
    }
    call->phase = PC_PHASE_IDLE;
    call->put_status = PC_DONE;
    call->io_status = PC_DONE;
    call->io_error = 0;
    call->routine = NULL;
    call->bytes = 0;
    call->streamed = 0;
    call->result = 0;
}

static int refuse_put(struct pc_call *call, enum pc_status status)
{
    /* More room would cure PC_NO_ROOM but not the others, so they take its place. */
    if (call->put_status == PC_DONE || call->put_status == PC_NO_ROOM)
        call->put_status = status;
    return -ENOSPC;
}

size_t privcall_sink_room(const struct privcall_sink *sink)
{
    size_t own = sink->wanted < sink->room ? sink->room - sink->wanted : 0;
    size_t call_room = PC_MAX_CALL_BYTES - sink->call->bytes + (sink->claimed - sink->wanted);

    return own < call_room ? own : call_room;
}

int privcall_sink_reserve(struct privcall_sink *sink, size_t count)
{
    struct pc_call *call = sink->call;
    size_t spare = sink->claimed - sink->wanted;

    if (count > spare) {
        if (!pc_call_charge(call, count - spare))
            return refuse_put(call, PC_TOO_BIG);
        sink->claimed += count - spare;
    }
    if (sink->wanted + count > sink->room)
        return refuse_put(call, PC_NO_ROOM);
    if (count != 0 && !sink->is_shared && !pc_buffer_reserve(&sink->buffer, count))
        return refuse_put(call, PC_NO_MEMORY);
    return 0;
}

void *privcall_place(privcall_public_out out, size_t count)
{
    struct privcall_sink *sink = out.sink;
    struct pc_buffer *buffer = &sink->buffer;

    if (privcall_sink_reserve(sink, count) != 0)
        return NULL;
    if (sink->is_shared)
        return buffer->data + buffer->len;
    if (buffer->data == NULL)
        return (char *)""; /* for no bytes, and NULL would mean a failure */
    /* A routine that puts more than it has made must not give away what the heap held. */
    return memset(buffer->data + buffer->len, 0, count);
}

int privcall_sink_put(struct privcall_sink *sink, const void *bytes, size_t count)
{
    int err = privcall_sink_reserve(sink, count);

    if (count <= sink->claimed - sink->wanted)
        sink->wanted += count;
    if (err == 0 && count != 0) {
        char *end = sink->buffer.data + sink->buffer.len;
        if (end != bytes) /* a public input may overlap a public output */
            memmove(end, bytes, count);
        sink->buffer.len += count;
    }
    return err;
}
