/* Merges struct privcall_options with the environment. */
#ifndef PC_HOST_OPTIONS_H
#define PC_HOST_OPTIONS_H

#include "host/backend.h"

#include <privcall/privcall.h>

#define PC_MAX_BACKENDS 8

struct pc_settings {
    const struct pc_backend *backends[PC_MAX_BACKENDS + 1]; /* by preference, then NULL */
    uint32_t timeout_ms;
    uint32_t flags;
};

int pc_settings_read(const struct privcall_options *options, struct pc_settings *settings);

/* The parts that regions share with vaults. `options` may be NULL. */

struct pc_choices {
    uint8_t places[PC_MAX_BACKENDS]; /* in the list of names, by preference */
    size_t count;
    bool is_default; /* nobody has named any */
};

/* Comes first, since it also checks the options' size. */
int pc_options_read_flags(const struct privcall_options *options, uint32_t *flags);

/* From options->backends, or else `variable`, or else `fallback`. `names` ends with NULL. */
int pc_options_read_choices(const struct privcall_options *options, const char *variable,
                            const char *fallback, const char *const *names,
                            struct pc_choices *choices);

/* Whether secret pages may go unlocked: the machine has no swap, or the user accepts it. */
bool pc_options_may_swap(uint32_t flags);

#endif
