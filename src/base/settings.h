/*
 * Reads the settings from struct privcall_options, which may be NULL, and from the environment,
 * which a set-uid program ignores. Each function that returns int fails through pc_fail().
 */
#pragma once

#include <privcall/privcall.h>

#include <stdbool.h>

#define PC_MAX_CHOICES 8

struct pc_choices {
    const char *names[PC_MAX_CHOICES]; /* of back ends, by preference */
    size_t count;
    bool is_default; /* nobody has named any */
};

/* Call this first, since it also checks the size of the options. */
int pc_settings_read_flags(const struct privcall_options *options, uint32_t *flags);

int pc_settings_read_timeout(const struct privcall_options *options, uint32_t *timeout_ms);

/*
 * Takes the list from options->backends, or else `variable`, or else `fallback`. Each choice is an
 * element of `known`, which has at most PC_MAX_CHOICES names and then NULL.
 */
int pc_settings_read_choices(const struct privcall_options *options, const char *variable,
                             const char *fallback, const char *const *known,
                             struct pc_choices *choices);

/*
 * Calls `attempt` for each choice until one gives 0. If all fail, the errno is the first choice's
 * and the message has every cause.
 */
int pc_choices_try(const struct pc_choices *choices,
                   int (*attempt)(const char *name, void *context), void *context);

/* Whether secret pages may go unlocked: the machine has no swap, or the user accepts it. */
bool pc_settings_may_swap(uint32_t flags);
