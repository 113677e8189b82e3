/* The back ends for vaults, by name. */
#pragma once

#include "base/export.h"
#include "host/backend.h"

/* The default comes first. */
static const char *const pc_backend_names[] = {"process", "ring", "pkey", NULL};

/* Finds one of those, and loads its module if it has one. Fails through pc_fail(). */
int pc_backend_find(const char *name, const struct pc_backend **backend) PC_EXPORT(backend_find);
