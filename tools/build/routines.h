/* A vault's routines, as its compiled sources describe them. */
#pragma once

#include <privcall/vault.h>

struct pc_routine {
    struct privcall_record record;
    const char *name;
    const char *place; /* FILE:LINE */
    const char *types[PRIVCALL_MAX_ARGUMENTS];
    const char *arguments[PRIVCALL_MAX_ARGUMENTS];
};

struct pc_routines {
    struct pc_routine *items;
    size_t count;
};

/* Appends the routines of the object compiled from `source`, in the order they were written. */
void pc_routines_read(struct pc_routines *routines, const char *object, const char *source);

/* Stops the build unless the routines can be those of a vault called `vault_name`. */
void pc_routines_check(const struct pc_routines *routines, const char *vault_name);

/* A routine that one list lacks or has in another shape, or NULL. Integers may differ in width. */
const struct pc_routine *pc_routines_difference(const struct pc_routines *left,
                                                const struct pc_routines *right);
