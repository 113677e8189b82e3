/* Making and comparing strings. A new string comes from malloc, and is never NULL. */
#pragma once

#include <stdbool.h>

#define PC_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

PC_PRINTF(1) __attribute__((returns_nonnull)) char *pc_format(const char *format, ...);
/* A copy with ? for each control character. */
char *pc_printable(const char *text);

bool pc_starts_with(const char *text, const char *prefix);
bool pc_ends_with(const char *text, const char *suffix);
/* Whether `word` is one of the space-separated `words`. */
bool pc_is_among(const char *word, const char *words);
