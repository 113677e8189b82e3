/* Every region's handle, in one read-only table. Results as in backend.h. */
#pragma once

#include "regions/backend.h"

#define PC_MAX_REGIONS 1024

/* Whether this is a live handle, rather than a freed one or a forgery. Takes no lock. */
bool pc_handles_contain(const struct privcall_region *handle);

/* The rest needs the lock, which also holds signals and fork back. */
void pc_handles_lock(void);
void pc_handles_unlock(void);

int pc_handles_add(const struct privcall_region *contents, struct privcall_region **handle);
int pc_handles_rewrite(struct privcall_region *handle, const struct privcall_region *contents);

/* The live handle after this one, or after NULL the first; NULL at the end. */
struct privcall_region *pc_handles_next(struct privcall_region *handle);
