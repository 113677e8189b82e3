/* The thread's last failure, for privcall_error(). */
#pragma once

#include "base/export.h"

#define PC_ERROR_SIZE 384

/* Records the message, which may quote privcall_error(), and returns -code. */
__attribute__((cold, format(printf, 2, 3))) int pc_fail(int code, const char *format, ...)
    PC_EXPORT(fail);

/* The same, with ": " and the text of `code` after the message. */
__attribute__((cold, format(printf, 2, 3))) int pc_fail_errno(int code, const char *format, ...)
    PC_EXPORT(fail_errno);

/* Close and fork report no failure, so they put back the errno and the message that they found. */
struct pc_saved_error {
    int number; /* errno */
    char message[PC_ERROR_SIZE];
};

void pc_error_save(struct pc_saved_error *saved) PC_EXPORT(error_save);
void pc_error_restore(const struct pc_saved_error *saved) PC_EXPORT(error_restore);
