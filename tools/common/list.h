/* A list of strings that grows, such as the words of a command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start from {0}. `items` ends with NULL once anything was added. */
struct pc_list {
    const char **items;
    size_t count;
};

/* The list keeps the pointer, and makes no copy. */
void pc_list_add(struct pc_list *list, const char *item);
/* Adds each argument, up to a NULL. */
__attribute__((sentinel)) void pc_list_add_each(struct pc_list *list, ...);
void pc_list_add_all(struct pc_list *list, const struct pc_list *more);
/* Splits `text` at any of `separators`, and drops empty pieces. */
void pc_list_add_split(struct pc_list *list, const char *text, const char *separators);
bool pc_list_has(const struct pc_list *list, const char *item);
