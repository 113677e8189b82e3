#include "common/support.h"

#include "common/commands.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PRINT_MESSAGE(format)                                                                      \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vfprintf(stderr, format, arguments);                                                       \
        va_end(arguments);                                                                         \
        fputc('\n', stderr);                                                                       \
    } while (0)

void pc_note(const char *format, ...)
{
    fprintf(stderr, "%s: ", program_invocation_short_name);
    PRINT_MESSAGE(format);
}

void pc_stop(const char *format, ...)
{
    fprintf(stderr, "%s: ", program_invocation_short_name);
    PRINT_MESSAGE(format);
    exit(PC_EXIT_FAILED);
}

void pc_stop_usage(const char *format, ...)
{
    fprintf(stderr, "%s: ", program_invocation_short_name);
    PRINT_MESSAGE(format);
    fprintf(stderr, "See `%s --help`.\n", program_invocation_short_name);
    exit(PC_EXIT_USAGE);
}

void pc_stop_at(const char *place, const char *format, ...)
{
    fprintf(stderr, "%s: error: ", place);
    PRINT_MESSAGE(format);
    exit(PC_EXIT_FAILED);
}

void *pc_resize(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory)
        pc_stop("out of memory");
    return memory;
}

char *pc_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        pc_stop("out of memory");
    return text;
}

char *pc_printable(const char *text)
{
    char *copy = pc_format("%s", text);

    for (char *c = copy; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    return copy;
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

char *pc_folder_of(const char *path)
{
    return pc_format("%.*s", (int)(basename(path) - path), path);
}

void pc_list_add(struct pc_list *list, const char *item)
{
    list->items = pc_resize(list->items, (list->count + 2) * sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void pc_list_add_all(struct pc_list *list, const struct pc_list *more)
{
    for (size_t i = 0; i < more->count; i++)
        pc_list_add(list, more->items[i]);
}

void pc_list_add_split(struct pc_list *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);

        pc_list_add(list, pc_format("%.*s", (int)length, text));
        text += length;
    }
}

bool pc_list_has(const struct pc_list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], item) == 0)
            return true;
    return false;
}

struct pc_bytes pc_read_file(const char *path)
{
    FILE *stream = fopen(path, "rbe");
    struct stat status;

    if (!stream || fstat(fileno(stream), &status) != 0)
        pc_stop("cannot read %s: %s", path, strerror(errno));

    struct pc_bytes bytes = {pc_resize(NULL, (size_t)status.st_size + 1), 0};
    bytes.size = fread(bytes.data, 1, (size_t)status.st_size, stream);
    if (ferror(stream))
        pc_stop("cannot read %s: %s", path, strerror(errno));
    bytes.data[bytes.size] = '\0';
    fclose(stream);
    return bytes;
}

FILE *pc_create_file(const char *path)
{
    FILE *stream = fopen(path, "wbe");

    if (!stream)
        pc_stop("cannot create %s: %s", path, strerror(errno));
    return stream;
}

void pc_finish_file(FILE *stream, const char *path)
{
    bool failed = ferror(stream);

    if (fclose(stream) != 0 || failed)
        pc_stop("cannot write %s: %s", path, strerror(errno));
}

const char *pc_installed_path(const char *relative)
{
    static char *program;

    if (!program)
        program = realpath("/proc/self/exe", NULL);
    if (!program)
        pc_stop("cannot find where privcall is installed: /proc/self/exe: %s; mount /proc",
                strerror(errno));

    char *bin = pc_folder_of(program);
    bin[strlen(bin) - 1] = '\0';
    return pc_format("%s%s", pc_folder_of(bin), relative);
}
