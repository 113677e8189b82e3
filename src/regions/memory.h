/* What every back end's memory needs. Results as in backend.h. */
#pragma once

#include "regions/backend.h"

/* Reserves `size` inaccessible bytes, with a guard page on either side. */
int pc_region_reserve(size_t size, char **start);
void pc_region_unreserve(char *start, size_t size);

/* Drops what is mapped there, and keeps the addresses reserved. */
void pc_region_discard(char *start, size_t size);

/* Keeps a secret region out of core dumps and swap. A child of fork needs this anew. */
int pc_region_keep_off_disk(const struct privcall_region *region);

void pc_region_wipe(const struct privcall_region *region);

/* Copies the header and all that is allocated to zeroed memory. The region must be open. */
void pc_region_copy(const struct privcall_region *region, void *to);
