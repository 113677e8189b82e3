#include "host/request.h"

#include "base/macros.h"
#include "base/page.h"
#include "host/failure.h"
#include "host/line.h"

#include <errno.h>
#include <string.h>

static size_t words_for(uint8_t kind)
{
    return PRIVCALL_KIND_IS_IN(kind) || PRIVCALL_KIND_IS_OUT(kind) ? 2 : 1;
}

static int parse_bytes(struct pc_request *request, struct pc_stream *stream, unsigned index,
                       uint64_t data, uint64_t len)
{
    if (data == 0 && len != 0)
        return pc_fail(EINVAL, "argument %u is NULL but has a length", index + 1);
    stream->parts[index].data = pc_pointer_to(data);
    stream->parts[index].len = len;
    request->arguments[index] = len;
    return 0;
}

static int parse_fd(struct pc_request *request, unsigned index, uint8_t kind, uint64_t fd)
{
    if (fd > INT32_MAX)
        return pc_fail(EBADF, "argument %u is not an open file", index + 1);
    request->fds[request->fd_count++] = (int)fd;
    if (kind != PRIVCALL_KIND_LINE)
        return 0;
    request->line_fds[index] = (int)fd;
    request->lines |= 1U << index;
    return pc_line_check((int)fd);
}

static int parse_argument(struct pc_request *request, unsigned index, uint8_t kind,
                          const uint64_t *words)
{
    if (PC_UNLIKELY(PRIVCALL_KIND_IS_PUBLIC(kind)))
        request->public_bytes |= 1U << index;
    if (PRIVCALL_KIND_IS_IN(kind))
        return parse_bytes(request, &request->input, index, words[0], words[1]);
    if (PRIVCALL_KIND_IS_OUT(kind)) {
        request->lengths[index] = pc_pointer_to(words[1]);
        if (request->lengths[index] == NULL)
            return pc_fail(EINVAL, "argument %u has no place for its length", index + 1);
        return parse_bytes(request, &request->output, index, words[0], *request->lengths[index]);
    }
    if (PRIVCALL_KIND_IS_FD(kind))
        return parse_fd(request, index, kind, words[0]);
    request->arguments[index] = words[0];
    return 0;
}

int pc_request_parse(struct pc_request *request, const struct pc_image_routine *routine,
                     const uint64_t *words, size_t word_count)
{
    size_t expected = 0;
    int err = 0;

    for (unsigned i = 0; i < routine->argument_count; i++)
        expected += words_for(routine->kinds[i]);
    if (word_count != expected)
        return pc_fail(EINVAL, "the call has %zu arguments and needs %zu", word_count, expected);
    /* Goes on after a fault, so that every output's length is known and can be cleared. */
    for (unsigned i = 0; i < routine->argument_count; i++) {
        int fault = parse_argument(request, i, routine->kinds[i], words);
        err = fault != 0 ? fault : err;
        words += words_for(routine->kinds[i]);
    }
    if (err != 0)
        return err;

    size_t budget = PC_MAX_CALL_BYTES;
    for (unsigned i = 0; i < routine->argument_count; i++) {
        if (request->input.parts[i].len > budget)
            return pc_fail_with_status(PC_TOO_BIG, 0);
        budget -= request->input.parts[i].len;
    }
    return 0;
}

enum direction {
    TO_WINDOW,
    FROM_WINDOW,
};

static inline void move_part(struct pc_stream_part *part, unsigned char *shared, size_t count,
                             enum direction direction)
{
    if (count == 0)
        return;
    if (direction == TO_WINDOW)
        memcpy(shared, part->data, count);
    else
        memcpy(part->data, shared, count);
    part->data += count;
    part->len -= count;
}

/* Moves the stream's next piece, and returns its size. */
static size_t move(struct pc_stream *stream, unsigned char *window, size_t window_size,
                   enum direction direction)
{
    size_t used = 0;

    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++) {
        size_t count = stream->parts[i].len;
        if (count > window_size - used)
            count = window_size - used;
        move_part(&stream->parts[i], window + used, count, direction);
        used += count;
    }
    return used;
}

struct transfer {
    struct privcall_vault *vault;
    struct pc_lane *lane;
    struct pc_deadline deadline;
    size_t piece_size;
    size_t dirty; /* how much of the window has held pieces of this call */
    uint32_t places[PRIVCALL_MAX_ARGUMENTS]; /* the offsets of public bytes in the window, or 0 */
};

static void place_public_bytes(struct transfer *transfer, const struct pc_request *request)
{
    size_t left = transfer->vault->backend->window_size + transfer->lane->window_extra;

    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++)
        if ((request->public_bytes >> i & 1) != 0 && pc_window_take(&left, request->arguments[i]))
            transfer->places[i] = (uint32_t)left;
    if (left < transfer->piece_size)
        transfer->piece_size = left;
}

/* Takes the bytes that have a place out of the stream. */
static void move_public_bytes(const struct transfer *transfer, struct pc_stream *stream,
                              enum direction direction)
{
    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++)
        if (transfer->places[i] != 0)
            move_part(&stream->parts[i], transfer->lane->window + transfer->places[i],
                      stream->parts[i].len, direction);
}

static void move_piece(struct transfer *transfer, struct pc_stream *stream,
                       enum direction direction)
{
    size_t used = move(stream, transfer->lane->window, transfer->piece_size, direction);

    if (used > transfer->dirty)
        transfer->dirty = used;
}

static int step(struct transfer *transfer, uint32_t code)
{
    struct privcall_vault *vault = transfer->vault;

    transfer->lane->frame->request = code;
    int err =
        vault->backend->exchange(vault->instances.active, transfer->lane, &transfer->deadline);
    return err == PC_DEAD_ALREADY && code == PC_REQUEST_CONTINUE ? -EOWNERDEAD : err;
}

/* The vault wipes what it has of the call, and closes its files. */
static int abandon(struct transfer *transfer, int err)
{
    int fault = step(transfer, PC_REQUEST_ABANDON);
    return fault == 0 ? err : fault == PC_DEAD_ALREADY ? -EOWNERDEAD : fault;
}

/*
 * Lets the vault read its lines as their bytes come. A step that passes its deadline ends the
 * vault, so each gets a new one, of which a slow sender has used nothing.
 */
__attribute__((noinline)) static int feed_lines(struct transfer *transfer,
                                                const struct pc_request *request)
{
    struct pc_frame *frame = transfer->lane->frame;
    struct pc_line line = {.fd = -1, .lanes = &transfer->vault->lanes};
    struct pc_deadline deadline = transfer->deadline;
    int err = 0;

    while (err == 0 && frame->status == PC_MORE_INPUT) {
        uint64_t index = (uint64_t)frame->result - 1;
        int ready = index < PRIVCALL_MAX_ARGUMENTS && (request->lines >> index & 1) != 0
                        ? pc_line_await(&line, request->line_fds[index], &deadline)
                        : pc_fail_with_status(PC_MALFORMED, 0);
        transfer->deadline = (struct pc_deadline){.timeout_ms = deadline.timeout_ms};
        frame->arguments[0] = ready > 0 ? (uint64_t)ready : 0;
        err = ready >= 0 ? step(transfer, PC_REQUEST_CONTINUE) : abandon(transfer, ready);
    }
    pc_line_finish(&line, err == 0);
    return err;
}

static int send_input(struct transfer *transfer, struct pc_request *request)
{
    struct pc_frame *frame = transfer->lane->frame;
    struct pc_stream input = request->input; /* the request may be sent again after a restart */

    if (request->public_bytes != 0) {
        place_public_bytes(transfer, request);
        move_public_bytes(transfer, &input, TO_WINDOW);
    }
    move_piece(transfer, &input, TO_WINDOW);
    memcpy(frame->arguments, request->arguments, sizeof frame->arguments);
    int err = step(transfer, request->code);
    while (err == 0 && frame->status == PC_MORE_INPUT) {
        if (frame->result != 0)
            return feed_lines(transfer, request);
        move_piece(transfer, &input, TO_WINDOW);
        err = step(transfer, PC_REQUEST_CONTINUE);
    }
    return err;
}

static int receive_output(struct transfer *transfer, struct pc_request *request)
{
    const struct pc_frame *frame = transfer->lane->frame;

    request->result = frame->result;
    memcpy(request->reply_lengths, frame->lengths, sizeof frame->lengths);
    if (frame->status != PC_DONE && frame->status != PC_MORE_OUTPUT)
        return pc_fail_with_status(frame->status, frame->result);
    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++) {
        if (request->reply_lengths[i] > request->output.parts[i].len)
            return pc_fail_with_status(PC_MALFORMED, 0);
        request->output.parts[i].len = request->reply_lengths[i];
    }

    if (request->public_bytes != 0)
        move_public_bytes(transfer, &request->output, FROM_WINDOW);
    move_piece(transfer, &request->output, FROM_WINDOW);
    while (frame->status == PC_MORE_OUTPUT) {
        int err = step(transfer, PC_REQUEST_CONTINUE);
        if (err != 0)
            return err;
        move_piece(transfer, &request->output, FROM_WINDOW);
    }
    return frame->status == PC_DONE ? 0 : pc_fail_with_status(frame->status, frame->result);
}

static _Thread_local uint32_t timeout_factor = 1;

void pc_request_stretch_timeout(uint32_t factor)
{
    timeout_factor = factor;
}

int pc_request_run(struct pc_request *request, struct privcall_vault *vault, struct pc_lane *lane)
{
    struct transfer transfer = {.vault = vault,
                                .lane = lane,
                                .piece_size = vault->backend->window_size,
                                .deadline.timeout_ms =
                                    pc_timeout_times(vault->timeout_ms, timeout_factor)};
    int err = 0;

    if (request->fd_count != 0)
        err = vault->backend->attach_files(vault->instances.active, lane, request->fds,
                                           request->fd_count, &transfer.deadline);
    if (err == 0)
        err = send_input(&transfer, request);
    if (err == 0)
        err = receive_output(&transfer, request);
    if (err < 0)
        pc_failure_take(lane, err);

    /* A vault that ended in mid-call may have left any part of a reply. */
    if (err == -EOWNERDEAD || err == -ETIMEDOUT || err == -EPROTO)
        transfer.dirty = vault->backend->window_size;
    explicit_bzero(lane->window, transfer.dirty);
    explicit_bzero(lane->frame->arguments, sizeof lane->frame->arguments);
    return err;
}

void pc_request_finish(const struct pc_request *request, int err)
{
    for (unsigned i = 0; i < PRIVCALL_MAX_ARGUMENTS; i++)
        if (request->lengths[i] != NULL)
            *request->lengths[i] = err == 0 || err == -ENOSPC ? request->reply_lengths[i] : 0;
}
