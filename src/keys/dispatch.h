/* Writes and reads the tables of functions through which OpenSSL and its providers talk. */
#pragma once

#include <openssl/core_dispatch.h>
#include <string.h>

/* clang-format off */
#define PC_FUNCTION(id, function) {OSSL_FUNC_##id, (void (*)(void))(function)}
/* clang-format on */

/* The entry for `id`, or the table's last one, whose function is NULL. */
static inline const OSSL_DISPATCH *pc_find_function(const OSSL_DISPATCH *table, int id)
{
    while (table->function_id != 0 && table->function_id != id)
        table++;
    return table;
}

/* That function, with its type. */
#define PC_FIND(table, id, name) OSSL_FUNC_##name(pc_find_function(table, OSSL_FUNC_##id))

/* The algorithm whose first name this is, or NULL. `list` may be NULL. */
static inline const OSSL_ALGORITHM *pc_find_algorithm(const OSSL_ALGORITHM *list, const char *name)
{
    for (; list != NULL && list->algorithm_names != NULL; list++)
        if (strcspn(list->algorithm_names, ":") == strlen(name) &&
            strncmp(list->algorithm_names, name, strlen(name)) == 0)
            return list;
    return NULL;
}
