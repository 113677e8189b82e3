/* What a path that a user gives stands for: a file of keys, or a link to one. */
#pragma once

#include "keys/client/failure.h"
#include "keys/client/link.h"

typedef int pc_source_loader(const struct pc_link *link, void *arguments,
                             struct pc_failure *failure);

/* Calls `load` with the link that is in the file, or else with a file link to the file itself. */
int pc_source_load(const char *path, pc_source_loader *load, void *arguments,
                   struct pc_failure *failure);
