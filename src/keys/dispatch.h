/* Writes and reads the tables of functions through which OpenSSL and its providers talk. */
#pragma once

#include <openssl/core_dispatch.h>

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
