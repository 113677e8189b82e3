/* The thread's last failure, for privcall_error(). */
#ifndef PC_BASE_ERROR_H
#define PC_BASE_ERROR_H

#define PC_ERROR_SIZE 384

/* Records the message, which may quote privcall_error(), and returns -code. */
__attribute__((cold, format(printf, 2, 3))) int pc_fail(int code, const char *format, ...);

/* The same, with ": " and the text of `code` after the message. */
__attribute__((cold, format(printf, 2, 3))) int pc_fail_errno(int code, const char *format, ...);

/* For work that reports to nobody, like close and fork: it leaves both as the program had them. */
struct pc_saved_error {
    int number; /* errno */
    char message[PC_ERROR_SIZE];
};

void pc_error_save(struct pc_saved_error *saved);
void pc_error_restore(const struct pc_saved_error *saved);

#endif
