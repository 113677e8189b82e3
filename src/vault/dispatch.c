#include "vault/dispatch.h"

#include "base/macros.h"
#include "vault/files.h"
#include "vault/setup.h"

/*
 * A spinning caller takes the frame's cache line back within about 20 ns, and a reply that comes
 * later must fetch it again. Moving the arguments in pairs keeps a call of integers within that.
 */
typedef uint64_t pair __attribute__((vector_size(16), aligned(4), may_alias));
#define PAIRS (PRIVCALL_MAX_ARGUMENTS / 2)

/* Every check and use reads this private copy, never the frame. */
struct request {
    union {
        uint64_t arguments[PRIVCALL_MAX_ARGUMENTS];
        pair pairs[PAIRS];
    };
    uint32_t code;
};

static inline void take_request(struct request *request, const volatile struct pc_frame *frame)
{
    const volatile pair *pairs = (const volatile pair *)frame->arguments;

    request->code = frame->request;
    request->pairs[0] = pairs[0];
    request->pairs[1] = pairs[1];
    request->pairs[2] = pairs[2];
}

static inline bool has_changed(const struct request *request, const volatile struct pc_frame *frame)
{
    const volatile pair *pairs = (const volatile pair *)frame->arguments;
    pair difference = (request->pairs[0] ^ pairs[0]) | (request->pairs[1] ^ pairs[1]) |
                      (request->pairs[2] ^ pairs[2]);

    return (difference[0] | difference[1] | (request->code ^ frame->request)) != 0;
}

/* Also wipes the arguments from the frame. */
static inline void reply(volatile struct pc_frame *frame, enum pc_status status, int64_t result)
{
    volatile pair *pairs = (volatile pair *)frame->arguments;

    pairs[0] = (pair){(uint64_t)result, 0};
    pairs[1] = (pair){0, 0};
    pairs[2] = (pair){0, 0};
    frame->status = status;
}

_Static_assert(PAIRS == 3 &&
                   offsetof(struct pc_frame, result) == offsetof(struct pc_frame, arguments),
               "the three functions above spell out the frame");

static inline bool has_stray_arguments(const struct request *request, unsigned count)
{
    uint64_t stray = 0;

    for (unsigned i = count; i < PRIVCALL_MAX_ARGUMENTS; i++)
        stray |= request->arguments[i];
    return stray != 0;
}

/* Gives public bytes their place in the window, if they fit there. */
static void share(struct privcall_sink *sink, uint64_t size, void *window)
{
    sink->is_shared = pc_window_take(&sink->call->window_left, size);
    if (sink->is_shared)
        sink->buffer.data = (char *)window + sink->call->window_left;
}

static enum pc_status admit_argument(struct pc_call *call, unsigned index, uint64_t value,
                                     void *window)
{
    struct privcall_sink *copy = &call->sinks[index];
    uint8_t kind = call->routine->kinds[index];

    copy->call = call;
    if (PRIVCALL_KIND_IS_PUBLIC(kind))
        share(copy, value, window);
    switch (kind) {
    case PRIVCALL_KIND_IN:
    case PRIVCALL_KIND_PUBLIC_IN:
        if (!pc_call_charge(call, value))
            return PC_TOO_BIG;
        copy->room = (size_t)value;
        copy->buffer.len = copy->is_shared ? copy->room : 0;
        return copy->is_shared || pc_buffer_reserve(&copy->buffer, copy->room) ? PC_DONE
                                                                               : PC_NO_MEMORY;
    case PRIVCALL_KIND_FILE:
    case PRIVCALL_KIND_LINE:
        return value == 0 ? PC_DONE : PC_MALFORMED;
    case PRIVCALL_KIND_STREAM:
    case PRIVCALL_KIND_STREAM_OUT:
        call->arguments[index].sink = copy;
        return value == 0 ? PC_DONE : PC_MALFORMED;
    case PRIVCALL_KIND_FILE_OUT:
    case PRIVCALL_KIND_OUT:
    case PRIVCALL_KIND_PUBLIC_OUT:
        copy->room =
            PRIVCALL_KIND_IS_OUT(kind) && value < PC_MAX_CALL_BYTES ? value : PC_MAX_CALL_BYTES;
        call->arguments[index].sink = copy;
        return PRIVCALL_KIND_IS_OUT(kind) || value == 0 ? PC_DONE : PC_MALFORMED;
    default:
        call->arguments[index].integer = value;
        if (pc_integer_fits(kind, value))
            return PC_DONE;
        call->result = index;
        return PC_OUT_OF_RANGE;
    }
}

static enum pc_status admit(struct pc_call *call, const struct request *request, void *window)
{
    const struct privcall_routine *routine = call->routine;

    /* Files first, so that a refused call still closes them. */
    enum pc_status status = pc_files_take(call);
    if (status == PC_DONE && routine->is_setup && atomic_load(&pc_locked))
        status = PC_LOCKED;
    if (status == PC_DONE && has_stray_arguments(request, routine->argument_count))
        status = PC_MALFORMED;
    for (unsigned i = 0; i < routine->argument_count && status == PC_DONE; i++)
        status = admit_argument(call, i, request->arguments[i], window);
    return status;
}

static enum pc_status run(struct pc_call *call)
{
    const struct privcall_routine *routine = call->routine;

    for (unsigned i = 0; i < routine->argument_count; i++) {
        struct pc_buffer *buffer = &call->sinks[i].buffer;
        uint8_t kind = routine->kinds[i];
        if (!PRIVCALL_KIND_IS_IN(kind) && kind != PRIVCALL_KIND_FILE && kind != PRIVCALL_KIND_LINE)
            continue;
        if (!call->sinks[i].is_shared)
            buffer->data[buffer->len] = '\0';
        call->arguments[i].bytes.data = buffer->data;
        call->arguments[i].bytes.len = buffer->len;
    }
    return pc_call_run_routine(call);
}

/* Takes the call as far as one window allows. */
static enum pc_status advance(struct pc_call *call, const struct request *request,
                              const volatile struct pc_frame *frame, void *window)
{
    if (call->phase == PC_PHASE_INPUT) {
        if (!pc_call_copy_in(call, window))
            return has_changed(request, frame) ? PC_MALFORMED : PC_MORE_INPUT;
        uint64_t ready = request->code == PC_REQUEST_CONTINUE ? request->arguments[0] : 0;
        enum pc_status status = pc_files_read(call, ready);
        if (status == PC_DONE)
            status = run(call);
        if (has_changed(request, frame))
            return PC_MALFORMED;
        if (status == PC_DONE)
            status = pc_files_write(call);
        if (status != PC_DONE)
            return status;
        call->phase = PC_PHASE_OUTPUT;
    }
    return pc_call_copy_out(call, window) ? PC_DONE : PC_MORE_OUTPUT;
}

static void report(struct pc_call *call, volatile struct pc_frame *frame, enum pc_status status)
{
    int64_t result = call->io_error != 0 ? call->io_error : call->result;

    reply(frame, status, status == PC_MALFORMED ? 0 : result);
    if (status == PC_DONE || status == PC_MORE_OUTPUT || status == PC_NO_ROOM)
        for (unsigned i = 0; i < call->routine->argument_count; i++)
            if (PRIVCALL_KIND_IS_OUT(call->routine->kinds[i]))
                frame->lengths[i] = (uint32_t)(status == PC_NO_ROOM ? call->sinks[i].claimed
                                                                    : call->sinks[i].wanted);
    if (status != PC_MORE_INPUT && status != PC_MORE_OUTPUT)
        pc_call_reset(call);
}

__attribute__((noinline)) static void step(struct pc_call *call, const struct request *request,
                                           volatile struct pc_frame *frame, void *window)
{
    if (request->code == PC_REQUEST_CONTINUE) {
        report(call, frame,
               call->phase == PC_PHASE_IDLE ? PC_MALFORMED : advance(call, request, frame, window));
        return;
    }
    pc_call_reset(call); /* the program may have abandoned a stream */
    if (request->code == PC_REQUEST_LOCK) {
        pc_setup_lock();
        reply(frame, PC_DONE, 0);
    } else if (request->code >= privcall_routine_count) {
        reply(frame, PC_NO_ROUTINE, 0);
    } else {
        call->routine = privcall_routine_table[request->code];
        call->phase = PC_PHASE_INPUT;
        call->window_left = PC_WINDOW_SIZE + call->window_extra;
        enum pc_status status = admit(call, request, window);
        report(call, frame, status == PC_DONE ? advance(call, request, frame, window) : status);
    }
}

/* Whether the request is a valid one of integers alone, which then stand in `arguments`. */
static inline bool load_integers(const struct privcall_routine *routine,
                                 const struct request *request, union privcall_argument *arguments)
{
    for (unsigned i = 0; i < routine->argument_count; i++) {
        if (routine->kinds[i] > PRIVCALL_KIND_U64 ||
            !pc_integer_fits(routine->kinds[i], request->arguments[i]))
            return false;
        arguments[i].integer = request->arguments[i];
    }
    return !has_stray_arguments(request, routine->argument_count);
}

/* A call of integers alone needs no record. */
static inline void run_at_once(const struct request *request,
                               const union privcall_argument *arguments,
                               volatile struct pc_frame *frame)
{
    struct pc_outcome outcome = pc_run_routine(privcall_routine_table[request->code], arguments);

    if (PC_UNLIKELY(has_changed(request, frame)))
        reply(frame, PC_MALFORMED, 0);
    else
        reply(frame, outcome.status, outcome.result);
}

static inline bool starts_a_call(const struct pc_call *call, const struct request *request)
{
    return request->code < privcall_routine_count && call->phase == PC_PHASE_IDLE;
}

__attribute__((noinline)) static void dispatch_any(struct pc_call *call,
                                                   volatile struct pc_frame *frame, void *window)
{
    union privcall_argument arguments[PRIVCALL_MAX_ARGUMENTS];
    struct request request;

    take_request(&request, frame);
    if (starts_a_call(call, &request) &&
        load_integers(privcall_routine_table[request.code], &request, arguments))
        run_at_once(&request, arguments, frame);
    else
        step(call, &request, frame, window);
}

/* With no arguments there is nothing to copy, and nothing on the stack to guard. */
__attribute__((no_stack_protector)) void pc_dispatch(struct pc_call *call,
                                                     volatile struct pc_frame *frame, void *window)
{
    const struct request empty = {.code = frame->request};

    if (PC_UNLIKELY(!starts_a_call(call, &empty) ||
                    privcall_routine_table[empty.code]->argument_count != 0 ||
                    has_changed(&empty, frame)))
        dispatch_any(call, frame, window);
    else
        run_at_once(&empty, NULL, frame);
}
