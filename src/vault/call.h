/* The vault's private record of one call that carries bytes or files. */
#pragma once

#include "abi/frame.h"
#include "vault/buffer.h"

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

/* Move the next piece of the stream through the window. True once it has all passed. */
bool pc_call_copy_in(struct pc_call *call, const void *window);
bool pc_call_copy_out(struct pc_call *call, void *window);

/* Wipes the call's copies and closes its files. */
void pc_call_reset(struct pc_call *call);
