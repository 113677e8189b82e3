#include "base/maps.h"

#include "base/system_call.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static unsigned value_of_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : UINT8_MAX;
}

static bool take_number(char **text, unsigned base, uint64_t *number)
{
    const char *first = *text;

    for (*number = 0; value_of_digit(**text) < base; ++*text)
        *number = *number * base + value_of_digit(**text);
    return *text != first;
}

static bool take(char **text, char wanted)
{
    if (**text != wanted)
        return false;
    ++*text;
    return true;
}

/* Such as "r-xp". */
static bool take_access(char **text, struct pc_maps_entry *entry)
{
    static const int protections[] = {PROT_READ, PROT_WRITE, PROT_EXEC};

    for (int i = 0; i < 3; i++)
        if (take(text, "rwx"[i]))
            entry->protection |= protections[i];
        else if (!take(text, '-'))
            return false;
    entry->is_shared = take(text, 's');
    return entry->is_shared || take(text, 'p');
}

/* A line is: START-END ACCESS OFFSET MAJOR:MINOR INODE NAME */
bool pc_maps_parse(char *line, struct pc_maps_entry *entry)
{
    struct pc_maps_entry found = {0};
    uint64_t device;

    if (!(take_number(&line, 16, &found.start) && take(&line, '-') &&
          take_number(&line, 16, &found.end) && take(&line, ' ') && take_access(&line, &found) &&
          take(&line, ' ') && take_number(&line, 16, &found.offset) && take(&line, ' ') &&
          take_number(&line, 16, &device) && take(&line, ':') && take_number(&line, 16, &device) &&
          take(&line, ' ') && take_number(&line, 10, &found.inode)))
        return false;
    while (*line == ' ')
        line++;
    found.name = line;
    /* The kernel writes a newline in a path as \012. */
    while (*line != '\0' && *line != '\n')
        line++;
    *line = '\0';
    *entry = found;
    return true;
}

static int visit_line(char *line, pc_maps_visitor *visit, void *context)
{
    struct pc_maps_entry entry;

    return pc_maps_parse(line, &entry) ? visit(&entry, context) : 0;
}

int pc_maps_for_each(const char *path, pc_maps_visitor *visit, void *context)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;

    if (file == NULL)
        return -errno;
    bool is_empty = getdelim(&text, &(size_t){0}, '\0', file) <= 0;
    int result = feof(file) ? 0 : errno != 0 ? -errno : -EIO;
    (void)fclose(file);
    for (char *rest = is_empty ? NULL : text; result == 0 && rest != NULL;)
        result = visit_line(strsep(&rest, "\n"), visit, context);
    free(text);
    return result;
}

int pc_maps_for_each_without_libc(const char *path, pc_maps_visitor *visit, void *context)
{
    long size = 0, file = PC_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    char text[2048] = "", line[PC_MAPS_SHORT_LINE + 1];
    size_t length = 0;
    int result = 0;

    if (file < 0)
        return (int)file;
    while (result == 0 && (size = PC_SYSCALL(SYS_read, file, text, sizeof text)) > 0)
        for (long i = 0; i < size && result == 0; i++)
            if (text[i] == '\n') {
                line[length] = '\0';
                length = 0;
                result = visit_line(line, visit, context);
            } else if (length < PC_MAPS_SHORT_LINE) {
                line[length++] = text[i];
            }
    PC_SYSCALL(SYS_close, file);
    return size < 0 ? (int)size : result;
}
