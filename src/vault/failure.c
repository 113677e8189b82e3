#include "vault/failure.h"

#include <privcall/vault.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__thread unsigned long privcall_failure_count;

static _Thread_local struct {
    volatile struct pc_frame_failure *shared;
    void *window;
    /* The text stays here until the routine has returned its result. */
    int result;
    char text[PC_MAX_TEXT_BYTES + 1];
} lane;

void pc_failure_use_lane(volatile struct pc_frame *frame, void *window)
{
    if (privcall_failure_count != 0)
        privcall_settle_failure(0);
    lane.shared = frame != NULL ? &frame->failure : NULL;
    lane.window = window;
}

static void share_name(const char *name)
{
    for (size_t i = 0; i < sizeof lane.shared->refused_call; i++) {
        lane.shared->refused_call[i] = *name;
        name += *name != '\0';
    }
}

/* The name is shared at once, since none of the vault's code may run after a crash. */
void pc_failure_note_refusal(const char *name)
{
    if (lane.shared == NULL)
        return;
    share_name(name);
    privcall_failure_count++;
}

int privcall_fail(int code, const char *format, ...)
{
    /* A wrong code, such as an errno that nothing has set, must not look like a success. */
    int result = code == 0 || code < -PC_MAX_ERRNO || code > PC_MAX_ERRNO ? -EIO
                 : code < 0                                               ? code
                                                                          : -code;
    va_list arguments;

    if (lane.window == NULL)
        return result;
    va_start(arguments, format);
    if (vsnprintf(lane.text, sizeof lane.text, format, arguments) < 0)
        lane.text[0] = '\0';
    va_end(arguments);
    lane.result = result;
    privcall_failure_count++;
    return result;
}

int64_t privcall_settle_failure(int64_t result)
{
    if (result >= 0 || result < -PC_MAX_ERRNO) {
        share_name("");
    } else if (result == lane.result) {
        size_t size = strlen(lane.text);
        lane.shared->text_size = (uint32_t)size;
        memcpy(lane.window, lane.text, size);
    }
    explicit_bzero(lane.text, sizeof lane.text);
    lane.result = 0;
    privcall_failure_count = 0;
    return result;
}
