/* Takes the place of base/module.c in a test program that has the modules' code linked in. */
#include "base/module.h"
#include "host/backend.h"
#include "regions/backend.h"

#include <string.h>

const void *pc_module_load(const char *name, const char *symbol)
{
    (void)symbol;
    if (strcmp(name, "smap") == 0)
        return &pc_smap_regions;
    return strcmp(name, "ring") == 0 ? &pc_ring_backend : &pc_pkey_backend;
}
