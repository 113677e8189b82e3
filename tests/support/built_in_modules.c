/* Takes the place of base/module.c in a test program that has the modules' code linked in. */
#include "base/module.h"
#include "host/backend.h"
#include "regions/backend.h"

#include <string.h>

int pc_load_module(const char *name, const char *symbol, _Atomic(const void *) *table)
{
    (void)symbol;
    if (strcmp(name, "smap") == 0)
        *table = &pc_smap_regions;
    else
        *table = strcmp(name, "ring") == 0 ? &pc_ring_backend : &pc_pkey_backend;
    return 0;
}
