#include "host/failure.h"

#include "base/error.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <string.h>

int pc_fail_with_status(uint32_t status, int64_t detail)
{
    int code = detail < 0 && detail >= -PC_MAX_ERRNO ? (int)-detail : EPROTO;

    switch (status) {
    case PC_ROUTINE_FAILED:
        return pc_fail_errno(code, "the routine failed");
    case PC_NO_ROOM:
        return pc_fail(ENOSPC, "an output needs more room; its length now says how much");
    case PC_NO_ROUTINE:
        return pc_fail(ENOSYS, "the vault has no such routine");
    case PC_LOCKED:
        return pc_fail(EPERM, "a set-up routine cannot run after privcall_lock()");
    case PC_TOO_BIG:
        return pc_fail(E2BIG, "the call's inputs, files and outputs pass the limit of %u MiB",
                       PC_MAX_CALL_BYTES >> 20);
    case PC_OUT_OF_RANGE:
        return pc_fail(ERANGE, "argument %u does not fit its type in the vault",
                       (unsigned)detail + 1);
    case PC_NO_MEMORY:
        return pc_fail(ENOMEM, "the vault has no memory for the call's bytes; on a machine with "
                               "swap, the locked-memory limit (ulimit -l) bounds it");
    case PC_READ_FAILED:
        return pc_fail_errno(code, "the vault cannot read the file");
    case PC_WRITE_FAILED:
        return pc_fail_errno(code, "the vault cannot write the file");
    case PC_NO_LINE:
        return pc_fail(ENODATA, "the file is at its end, so there is no line to read");
    case PC_LINE_TOO_LONG:
        return pc_fail(EMSGSIZE, "the line passes the limit of %d bytes", PC_MAX_LINE_BYTES);
    default:
        return pc_fail(EPROTO, "the request was malformed or changed during the call, or the vault "
                               "had no free descriptor for its files");
    }
}

/* The size of the character at `text` if it is well-formed UTF-8 and no control, or else 0. */
static size_t printable_size(const unsigned char *text)
{
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};

    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return text[0] >= ' ' && text[0] < 0x7f;
    size_t size = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t code = text[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    return code >= lowest[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

/* A routine may quote its input, and the text goes on to logs, terminals and other languages. */
static const char *made_printable(char *text)
{
    for (char *at = text; *at != '\0';) {
        size_t size = printable_size((unsigned char *)at);
        if (size == 0)
            *at++ = '?';
        at += size;
    }
    return text;
}

/* The vault may still be running, so each part is copied before it is looked at. */
static void take_text(struct pc_lane *lane, bool is_wanted, int err)
{
    uint32_t size = *(volatile uint32_t *)&lane->frame->failure.text_size;
    char text[PC_MAX_TEXT_BYTES + 1] = "";

    size = size < PC_MAX_TEXT_BYTES ? size : PC_MAX_TEXT_BYTES;
    memcpy(text, lane->window, size);
    explicit_bzero(lane->window, size);
    if (is_wanted && text[0] != '\0')
        pc_fail(-err, "the routine failed: %s", made_printable(text));
}

static void take_refusal(struct pc_frame *frame, bool has_failed, int err)
{
    char name[sizeof frame->failure.refused_call + 1] = "";

    memcpy(name, frame->failure.refused_call, sizeof frame->failure.refused_call);
    frame->failure = (struct pc_frame_failure){0};
    if ((has_failed || err == -EOWNERDEAD || err == -ETIMEDOUT) && name[0] != '\0')
        pc_fail(-err, "%s; the last call that the sandbox refused was %s", privcall_error(),
                made_printable(name));
}

void pc_failure_take(struct pc_lane *lane, int err)
{
    bool has_failed = lane->frame->status == PC_ROUTINE_FAILED && lane->frame->result == err;

    take_text(lane, has_failed, err);
    take_refusal(lane->frame, has_failed, err);
}

void pc_failure_take_at_start(struct pc_frame *frame, int err)
{
    take_refusal(frame, false, err);
}
