/* Looks for the secret in what a check has got hold of. */
#pragma once

#include "audit/vaults/victim.h"
#include "base/maps.h"

#include <signal.h>
#include <stddef.h>

/* The whole secret, at any offset. */
bool pc_has_secret(const struct pc_victim *victim, const void *bytes, size_t size);

/* Either half, as saved from a register. For small amounts only: 32 bits can match by chance. */
bool pc_has_half_of_secret(const struct pc_victim *victim, const void *bytes, size_t size);

/* Among the registers of a signal frame. Each CPU's registers.c has this. */
bool pc_frame_has_secret(const struct pc_victim *victim, const ucontext_t *context);

/* Runs `action`, and gives its answer, or false if it faults. For one thread at a time. */
bool pc_unless_it_faults(bool (*action)(const struct pc_victim *, char *),
                         const struct pc_victim *victim, char *address);

/* Plain loads from the secret's address, and from all else that this process has mapped. */
bool pc_load_finds_secret(const struct pc_victim *victim, char *address);
bool pc_search_finds_secret(const struct pc_victim *victim);

/* Visits this process's mappings until `visit` gives 1, and tells whether it did. */
bool pc_any_mapping(pc_maps_visitor *visit, const struct pc_victim *victim);
