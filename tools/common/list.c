/* Adds to a list of strings, and searches it. */
#include "common/list.h"

#include "common/memory.h"
#include "common/strings.h"

#include <stdarg.h>
#include <string.h>

void pc_list_add(struct pc_list *list, const char *item)
{
    list->items = pc_resize(list->items, list->count + 2, sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void pc_list_add_each(struct pc_list *list, ...)
{
    va_list items;

    va_start(items, list);
    for (const char *item; (item = va_arg(items, const char *));)
        pc_list_add(list, item);
    va_end(items);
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
