/* How the functions of <privcall/keys.h> fail. */
#pragma once

#include "keys/client/key.h"

/* Gives `err`. Unless that is 0, it records the failure. */
int pc_library_result(int err, const struct pc_failure *failure);

/* Refuses NULL where there must be a pointer. Moves the output's room from `*len` to `*room`. */
int pc_library_check_call(const void *key, struct pc_span input, const void *output, size_t *len,
                          size_t *room);
