/*
 * Messages, strings and lists for `build` and `inspect`. A run is short, so what it allocates lives
 * until exit, and any failure ends it on the spot; scratch.c cleans up on the way out.
 */
#ifndef PC_COMMON_SUPPORT_H
#define PC_COMMON_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define PC_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define PC_COUNT(array)     (sizeof(array) / sizeof((array)[0]))

PC_PRINTF(1) void pc_note(const char *format, ...);
PC_PRINTF(1) _Noreturn void pc_stop(const char *format, ...);
PC_PRINTF(1) _Noreturn void pc_stop_usage(const char *format, ...);
/* In the compiler's own form, which editors can jump to. `place` is FILE:LINE. */
PC_PRINTF(2) _Noreturn void pc_stop_at(const char *place, const char *format, ...);

__attribute__((returns_nonnull)) void *pc_resize(void *memory, size_t size);
PC_PRINTF(1) __attribute__((returns_nonnull)) char *pc_format(const char *format, ...);
/* A copy with ? for each control character. */
char *pc_printable(const char *text);
bool pc_starts_with(const char *text, const char *prefix);
bool pc_ends_with(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool pc_is_among(const char *word, const char *words);
/* The part of a path up to and including its last slash, which may be nothing. */
char *pc_folder_of(const char *path);

/* `items` ends with NULL once anything was added. */
struct pc_list {
    const char **items;
    size_t count;
};

void pc_list_add(struct pc_list *list, const char *item);
void pc_list_add_all(struct pc_list *list, const struct pc_list *more);
/* Splits `text` at any of `separators`, and drops empty pieces. */
void pc_list_add_split(struct pc_list *list, const char *text, const char *separators);
bool pc_list_has(const struct pc_list *list, const char *item);

/* `data` has a NUL after it. */
struct pc_bytes {
    char *data;
    size_t size;
};

struct pc_bytes pc_read_file(const char *path);
FILE *pc_create_file(const char *path);
/* Closes the stream, and stops the build if any write to it failed. */
void pc_finish_file(FILE *stream, const char *path);

/* A path below the folder that holds this program's bin/, include/ and lib/. */
const char *pc_installed_path(const char *relative);

#endif
