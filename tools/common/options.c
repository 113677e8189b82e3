/* Turns a command's table of options into getopt_long's, and stores or refuses what it finds. */
#include "common/options.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What getopt_long gives, besides letters. FIRST_LONG + i stands for the long option i. */
enum {
    OPERAND = 1,
    NO_VALUE = ':',
    UNKNOWN = '?',
    FIRST_LONG = 256
};

struct getopt_tables {
    char letters[sizeof "-:h" + 2 * (size_t)PC_MAX_OPTIONS];
    struct option names[PC_MAX_OPTIONS + 2];
};

PC_PRINTF(2) static _Noreturn void refuse(const char *help, const char *format, ...)
{
    const char *end = strstr(help, "\n\n");
    va_list arguments;

    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "%.*s\nSee `%s --help`.\n", (int)(end ? (size_t)(end - help) : strlen(help)),
            help, program_invocation_short_name);
    exit(PC_EXIT_USAGE);
}

static int code_of(const struct pc_command_line *line, int index)
{
    const char *name = line->options[index].name;

    return name[1] == '-' ? FIRST_LONG + index : name[1];
}

static struct getopt_tables make_tables(const struct pc_command_line *line)
{
    /* With "-", getopt_long gives operands in their order. With "+", it stops at the first. */
    struct getopt_tables tables = {"-:h", {{"help", no_argument, NULL, 'h'}}};
    struct option *name = tables.names + 1;
    char *letter = strchr(tables.letters, '\0');

    if (line->rest && !line->operands)
        tables.letters[0] = '+';
    for (int i = 0; i < PC_MAX_OPTIONS && line->options[i].name; i++) {
        const struct pc_option *option = &line->options[i];
        int code = code_of(line, i);

        if (code >= FIRST_LONG) {
            int has_value = option->flag      ? no_argument
                            : option->implied ? optional_argument
                                              : required_argument;
            *name++ = (struct option){option->name + 2, has_value, NULL, code};
        } else {
            *letter++ = (char)code;
            if (!option->flag)
                *letter++ = ':';
        }
    }
    return tables;
}

static _Noreturn void refuse_option(const struct pc_command_line *line, const char *word)
{
    if (optopt >= FIRST_LONG)
        refuse(line->help, "%s takes no value", line->options[optopt - FIRST_LONG].name);
    if (line->operands && access(word, F_OK) == 0)
        refuse(line->help, "%s looks like an option; write it as ./%s", word, word);
    if (line->advice)
        refuse(line->help, "there is no option %s; %s", word, line->advice);
    refuse(line->help, "there is no option %s", word);
}

static void store_option(const struct pc_command_line *line, int code, const char *word)
{
    int i = 0;

    while (code_of(line, i) != code)
        i++;
    const struct pc_option *option = &line->options[i];
    if (option->only_in_full && !pc_starts_with(word, option->name))
        refuse(line->help, "write %s in full", option->name);
    if (option->flag)
        *option->flag = true;
    else if (option->take)
        option->take(optarg);
    else if (option->only_once && *option->value)
        refuse(line->help, "%s is given twice", option->name);
    else
        *option->value = optarg != NULL ? optarg : option->implied;
}

static void check_whole_name(const struct pc_command_line *line, const char *word)
{
    for (int i = 0; i < PC_MAX_OPTIONS && line->options[i].name; i++)
        if (strcmp(word, line->options[i].name) == 0)
            return;
    refuse(line->help, "there is no option %s", word);
}

bool pc_asks_for_help(const char *word)
{
    return strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0;
}

void pc_print_help_and_exit(const char *help)
{
    fputs(help, stdout);
    pc_flush_output("help", PC_EXIT_FAILED);
    exit(PC_EXIT_OK);
}

void pc_read_command_line(const struct pc_command_line *line, int argc, char **argv)
{
    static struct pc_list unexpected;
    struct pc_list *operands = line->operands ? line->operands : &unexpected;
    struct getopt_tables tables = make_tables(line);
    int code;

    for (int i = 1; line->only_whole_names && i < argc && !pc_asks_for_help(argv[i]); i++)
        check_whole_name(line, argv[i]);
    for (int at = 1; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;
         at = optind) {
        if (code == 'h')
            pc_print_help_and_exit(line->help);
        if (code == NO_VALUE)
            refuse(line->help, "%s needs a value", argv[at]);
        if (code == UNKNOWN)
            refuse_option(line, argv[at]);
        if (code == OPERAND)
            pc_list_add(operands, optarg);
        else
            store_option(line, code, argv[at]);
    }
    if (line->rest)
        *line->rest = argv + (optind < argc ? optind : argc);
    else
        for (int i = optind; i < argc; i++)
            pc_list_add(operands, argv[i]);
    if (unexpected.count > 0)
        refuse(line->help, "unexpected argument '%s'", unexpected.items[0]);
}

void pc_stop_usage(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    fprintf(stderr, "See `%s --help`.\n", program_invocation_short_name);
    exit(PC_EXIT_USAGE);
}

void pc_flush_output(const char *what, int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(status, "cannot write the %s", what);
}
