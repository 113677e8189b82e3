#include "audit/maps.h"

#include "audit/check.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct pc_mapping parse(char *line)
{
    uintptr_t start = strtoul(line, &line, 16);
    uintptr_t end = strtoul(line + 1, &line, 16);
    bool is_code = line[1] == 'r' && line[3] == 'x';

    return (struct pc_mapping){(unsigned char *)start, end - start, is_code,
                               line + strcspn(line, "/[")};
}

bool pc_any_mapping(const struct pc_subject *subject,
                    bool (*visit)(const struct pc_subject *, const struct pc_mapping *))
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *text = NULL, *rest;
    bool is_found = false;

    if (maps == NULL || getdelim(&text, &(size_t){0}, '\0', maps) <= 0)
        pc_give_up("/proc/self/maps", strerror(errno));
    (void)fclose(maps);
    for (char *line = strtok_r(text, "\n", &rest); line != NULL && !is_found;
         line = strtok_r(NULL, "\n", &rest)) {
        struct pc_mapping mapping = parse(line);
        is_found = visit(subject, &mapping);
    }
    free(text);
    return is_found;
}
