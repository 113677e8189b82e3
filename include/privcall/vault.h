/*
 * privcall, vault side. A file that includes this header is compiled by `privcall build` and runs
 * inside the vault, where its globals, heap and stack are out of the program's reach.
 *
 *     PRIVCALL_DEFINE(name, type, argument, ...) { body }
 *     PRIVCALL_DEFINE_SETUP(name, type, argument, ...) { body }
 *
 * A routine takes 0 to 6 arguments, each an integer or one of the types below, and returns
 * int64_t. Returning -1 to -4095 fails the call with that errno. Any lower value fails it with
 * -EIO if the caller takes no result. Routines run side by side; a set-up routine runs alone, and
 * is refused after privcall_lock(). In C++, an exception that leaves a routine fails the call.
 */
#ifndef PRIVCALL_VAULT_H
#define PRIVCALL_VAULT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A private copy of the caller's bytes with a NUL after it, wiped when the routine returns. */
typedef struct {
    const char *data;
    size_t len;
} privcall_in;

/* The same for a file or pipe, from its offset to its end. The program never holds the bytes. */
typedef struct {
    const char *data;
    size_t len;
} privcall_file;

/* The same for one line of a terminal, socket, pipe or file, without its LF or CRLF. */
typedef struct {
    const char *data;
    size_t len;
} privcall_line;

struct privcall_sink;

/* Collects bytes for the caller's buffer. They leave the vault only if the routine succeeds. */
typedef struct {
    struct privcall_sink *sink;
} privcall_out;

/* The same for the caller's file or pipe. The program never holds the bytes. */
typedef struct {
    struct privcall_sink *sink;
} privcall_file_out;

/* A file or pipe of any size, for privcall_read(). The program never holds the bytes. */
typedef struct {
    struct privcall_sink *source;
} privcall_stream;

/* The same for privcall_write(). Its bytes leave at once, even if the routine then fails. */
typedef struct {
    struct privcall_sink *target;
} privcall_stream_out;

/*
 * Bytes that are no secret from the program, with no NUL after them and no wipe. The program can
 * change them while the routine runs, so copy any that must stay as they were checked.
 */
typedef struct {
    const char *data;
    size_t len;
} privcall_public_in;

/*
 * A privcall_out that the program can read and change as it is written, even if the routine then
 * fails. It may be the same memory as a privcall_public_in.
 */
typedef struct {
    struct privcall_sink *sink;
} privcall_public_out;

/* Appends to an output that is not a stream. Gives 0, or -ENOSPC, which fails the call. */
#define privcall_put(out, bytes, count) privcall_sink_put((out).sink, (bytes), (count))
int privcall_sink_put(struct privcall_sink *sink, const void *bytes, size_t count);

/*
 * Makes sure that puts of `count` more bytes will succeed, for a routine that must not act twice.
 * Gives 0, or -ENOSPC, which fails the call as such a put would.
 */
#define privcall_reserve(out, count) privcall_sink_reserve((out).sink, (count))
int privcall_sink_reserve(struct privcall_sink *sink, size_t count);

/*
 * Reserves `count` bytes, and gives the place where they go, or NULL, which fails the call. Make
 * them there, and then pass that place to privcall_put(), which copies nothing. The place is valid
 * until the routine asks this output for more than `count` bytes.
 */
__attribute__((warn_unused_result)) void *privcall_place(privcall_public_out out, size_t count);

/* How many more bytes an output has room for. */
#define privcall_room(out) privcall_sink_room((out).sink)
size_t privcall_sink_room(const struct privcall_sink *sink);

/*
 * Reads `count` bytes of a privcall_stream, and fewer only at its end. Gives their number, or a
 * negative errno, which fails the call.
 */
#define privcall_read(stream, bytes, count) privcall_sink_read((stream).source, (bytes), (count))
__attribute__((warn_unused_result)) int64_t privcall_sink_read(struct privcall_sink *sink,
                                                               void *bytes, size_t count);

/* Writes all `count` bytes to a privcall_stream_out. Gives 0, or an error as privcall_read(). */
#define privcall_write(stream, bytes, count) privcall_sink_write((stream).target, (bytes), (count))
int privcall_sink_write(struct privcall_sink *sink, const void *bytes, size_t count);

/*
 * Gives -code. If the routine returns that, the caller's privcall_error() has this text, cut to 200
 * bytes. The text leaves the vault, so put no secret in it.
 */
__attribute__((cold, format(printf, 2, 3))) int privcall_fail(int code, const char *format, ...);

/* Compares in a time that depends on `count` alone. */
__attribute__((warn_unused_result)) bool privcall_equal(const void *left, const void *right,
                                                        size_t count);

/* Marks a variable that stays one across every copy that fork or a restart makes of the vault. */
#define PRIVCALL_SHARED __attribute__((section(".privcall.shared")))

#include <privcall/detail/define.h>

#ifdef __cplusplus
}
#endif

#endif
