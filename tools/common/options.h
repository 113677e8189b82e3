/* Reads a command's command line, and checks at its end that its output was written. */
#pragma once

#include "common/commands.h"
#include "common/list.h"
#include "common/strings.h"

#include <stdbool.h>

#define PC_MAX_OPTIONS 8

/* Set one of `flag`, `value` and `take`. They say where the option goes. */
struct pc_option {
    const char *name; /* such as "--json", or "-o" */
    bool *flag;
    const char **value;              /* the last one given */
    void (*take)(const char *value); /* is called with each one, in order */
    const char *implied; /* for `value`: the option alone means this, and another needs "=" */
    bool only_once;      /* for `value`, which must start as NULL: a second one is an error */
    bool only_in_full;   /* it may not be shortened, as --json may be to --js */
};

/* Every command also has -h and --help, which print `help` and exit. */
struct pc_command_line {
    const char *help; /* up to its first empty line, it is also shown with each error */
    struct pc_option options[PC_MAX_OPTIONS];
    struct pc_list *operands; /* gets the words that are not options; if NULL, they are errors */
    /*
     * If set, gets the words after "--", which would otherwise be operands. If `operands` is NULL,
     * they also start at the first word that is not an option.
     */
    char ***rest;
    const char *advice;    /* if set, follows the error for an unknown option */
    bool only_whole_names; /* each word must be an option's whole name, so even "--" is an error */
};

/* Leaves `argv` as it is. If the command line is wrong, says why and exits with PC_EXIT_USAGE. */
void pc_read_command_line(const struct pc_command_line *line, int argc, char **argv);

/* Whether `word` is -h or --help. */
bool pc_asks_for_help(const char *word);
_Noreturn void pc_print_help_and_exit(const char *help);

/* For a mistake that the command finds itself. Says where its help is, and exits likewise. */
PC_PRINTF(1) _Noreturn void pc_stop_usage(const char *format, ...);

/* If any of standard output was lost, says "cannot write the `what`" and exits with `status`. */
void pc_flush_output(const char *what, int status);
