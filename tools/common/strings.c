/* Formats and compares strings. */
#include "common/strings.h"

#include "base/text.h"
#include "common/memory.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *pc_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        errx(pc_out_of_memory_exit_code, "out of memory");
    return text;
}

char *pc_printable(const char *text)
{
    return pc_replace_controls(pc_format("%s", text));
}

bool pc_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pc_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool pc_is_among(const char *word, const char *words)
{
    while (*words) {
        size_t length = strcspn(words, " ");

        if (length == strlen(word) && memcmp(words, word, length) == 0)
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}
