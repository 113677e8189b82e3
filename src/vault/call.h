/* The vault's private record of one call that carries bytes or files. */
#pragma once

#include "abi/frame.h"
#include "vault/buffer.h"
#include "vault/setup.h"

#include <errno.h>

struct pc_call;

/* The vault's copy of one argument. Routines meet it only behind an output or a stream. */
struct privcall_sink {
    struct pc_call *call;
    struct pc_buffer buffer;
    size_t room;    /* an input's length, or the most that an output may hold */
    size_t wanted;  /* the sum of all puts, kept or not */
    size_t claimed; /* that, and what is reserved for further puts */
    int fd;
    bool has_fd;
    bool is_read;   /* to the end of its file or line */
    bool is_shared; /* no copy: the buffer is public bytes where the program can reach them */
};

enum pc_phase {
    PC_PHASE_IDLE = 0,
    PC_PHASE_INPUT,
    PC_PHASE_OUTPUT,
};

struct pc_call {
    enum pc_phase phase;
    enum pc_status put_status; /* PC_DONE until a put fails */
    enum pc_status io_status;  /* PC_DONE until a read or a write fails */
    int io_error;              /* its negative errno */
    const struct privcall_routine *routine;
    size_t bytes;        /* counted against PC_MAX_CALL_BYTES */
    size_t streamed;     /* how far the output has passed through the window */
    size_t window_left;  /* before the places of public bytes */
    size_t window_extra; /* what the back end's windows have beyond PC_WINDOW_SIZE */
    int64_t result;
    union privcall_argument arguments[PRIVCALL_MAX_ARGUMENTS];
    struct privcall_sink sinks[PRIVCALL_MAX_ARGUMENTS];
};

/* Counts bytes against the call's limit, unless they would pass it. */
static inline bool pc_call_charge(struct pc_call *call, uint64_t count)
{
    if (count > PC_MAX_CALL_BYTES - call->bytes)
        return false;
    call->bytes += (size_t)count;
    return true;
}

static inline bool pc_integer_fits(uint8_t kind, uint64_t value)
{
    switch (kind) {
    case PRIVCALL_KIND_BOOL:
        return value <= 1;
    case PRIVCALL_KIND_I8:
        return (int64_t)value == (int8_t)value;
    case PRIVCALL_KIND_U8:
        return value <= UINT8_MAX;
    case PRIVCALL_KIND_I16:
        return (int64_t)value == (int16_t)value;
    case PRIVCALL_KIND_U16:
        return value <= UINT16_MAX;
    case PRIVCALL_KIND_I32:
        return (int64_t)value == (int32_t)value;
    case PRIVCALL_KIND_U32:
        return value <= UINT32_MAX;
    default:
        return true;
    }
}

/* Runs the routine once its arguments are ready, and tells how the call has gone. */
static inline enum pc_status pc_call_run_routine(struct pc_call *call)
{
    struct pc_outcome outcome = pc_run_routine(call->routine, call->arguments);
    enum pc_status status = outcome.status;
    call->result = outcome.result;

    if (call->io_status != PC_DONE)
        return call->io_status;
    /* A routine that passes on a put's -ENOSPC has the same cause as one that ignores it. */
    bool failed_by_itself = status == PC_ROUTINE_FAILED && call->result != -ENOSPC;
    if (call->put_status == PC_DONE || failed_by_itself)
        return status;
    call->result = 0;
    return call->put_status;
}

/* Move the next piece of the stream through the window. True once it has all passed. */
bool pc_call_copy_in(struct pc_call *call, const void *window);
bool pc_call_copy_out(struct pc_call *call, void *window);

/* Wipes the call's copies and closes its files. */
void pc_call_reset(struct pc_call *call);
