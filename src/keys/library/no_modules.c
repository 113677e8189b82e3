/*
 * Takes the place of base/module.c in the static library. Modules are found beside the library, and
 * what lies beside a program or a Python extension is not privcall's.
 */
#include "base/error.h"
#include "base/module.h"

#include <errno.h>

int pc_load_module(const char *name, const char *symbol, _Atomic(const void *) *table)
{
    (void)name;
    (void)symbol;
    (void)table;
    return pc_fail(ENOTSUP, "the copy of privcall in this program has only the back end `process`; "
                            "choose that in PRIVCALL_BACKEND");
}
