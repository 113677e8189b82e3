/*
 * The examples' command line, with a DELIBERATE BUG: it reads and writes any word on request.
 *
 *     where NAME            prints an address, as an intruder who has studied the program knows it
 *     read ADDRESS          prints the word there
 *     write ADDRESS WORD    replaces it
 *
 * Numbers are hexadecimal. Each command gets one line in answer.
 */
#ifndef SEALED_EXAMPLES_CONSOLE_H
#define SEALED_EXAMPLES_CONSOLE_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLACE_OF(object, field) ((uintptr_t)(char *)&(object) + offsetof(__typeof__(object), field))

struct place {
    const char *name; /* NULL ends a list */
    uintptr_t address;
};

static bool starts_with(const char *line, const char *word, char **rest)
{
    *rest = (char *)line + strnlen(line, strlen(word));
    return strncmp(line, word, strlen(word)) == 0;
}

static bool run_stray_command(const char *line, const struct place *place)
{
    char *rest;

    if (starts_with(line, "where ", &rest)) {
        while (place->name != NULL && strcmp(place->name, rest) != 0)
            place++;
        printf("%" PRIxPTR "\n", place->address);
    } else if (starts_with(line, "read ", &rest)) {
        printf("%" PRIx64 "\n", *(volatile uint64_t *)strtoul(rest, NULL, 16));
    } else if (starts_with(line, "write ", &rest)) {
        volatile uint64_t *word = (volatile uint64_t *)strtoul(rest, &rest, 16);
        *word = strtoul(rest, NULL, 16);
        puts("written");
    } else {
        return false;
    }
    return true;
}

/* The next command that is the example's own, or NULL after "quit" or the end of the input. */
static const char *next_command(const struct place *places)
{
    static char line[128];

    while (fflush(stdout) == 0 && fgets(line, sizeof line, stdin) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (!run_stray_command(line, places))
            return strcmp(line, "quit") != 0 ? line : NULL;
    }
    return NULL;
}

#endif
