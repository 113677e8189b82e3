#include "base/error.h"

#include "base/text.h"

#include <privcall/privcall.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[PC_ERROR_SIZE];

__attribute__((format(printf, 2, 0))) static void record(const char *cause, const char *format,
                                                         va_list arguments)
{
    char message[PC_ERROR_SIZE]; /* an argument may point into last_error */

    (void)vsnprintf(message, sizeof message, format, arguments);
    size_t used = strlen(message);
    if (cause != NULL)
        (void)snprintf(message + used, sizeof message - used, ": %s", cause);
    pc_replace_controls(message); /* it may quote a setting */
    memcpy(last_error, message, strlen(message) + 1);
}

int pc_fail(int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    record(NULL, format, arguments);
    va_end(arguments);
    return -code;
}

int pc_fail_errno(int code, const char *format, ...)
{
    const char *cause = strerrordesc_np(code);
    va_list arguments;

    va_start(arguments, format);
    record(cause != NULL ? cause : "Unknown error", format, arguments);
    va_end(arguments);
    return -code;
}

void pc_error_save(struct pc_saved_error *saved)
{
    saved->number = errno;
    memcpy(saved->message, last_error, strlen(last_error) + 1);
}

void pc_error_restore(const struct pc_saved_error *saved)
{
    memcpy(last_error, saved->message, strlen(saved->message) + 1);
    errno = saved->number;
}

const char *privcall_error(void)
{
    return last_error;
}
