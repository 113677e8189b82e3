/* The privcall program: finds the command and runs it. */
#include "common/commands.h"
#include "common/strings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"build", pc_command_build, "turn a vault's sources into a header and an object"},
    {"inspect", pc_command_inspect, "show what a built vault holds, and was linked with"},
    {"key", pc_command_companion, "write a link file, which stands in for a TLS key"},
    {"run", pc_command_companion, "run an OpenSSL program with its linked keys in a vault"},
    {"doctor", pc_command_companion, "say what this machine can run, and how to get the rest"},
    {"audit", pc_command_companion, "try each way to reach a secret in a vault"},
    {"bench", pc_command_companion, "measure calls beside their baselines"},
    {"scan", pc_command_companion, "find bytes in code that could change protection keys"},
    {"rewrite", pc_command_companion, "write a copy of a program without such bytes"},
};

#define COMMAND_COUNT (sizeof commands / sizeof commands[0])

static void print_usage(FILE *stream)
{
    fputs("usage: privcall COMMAND [ARGUMENT...]\n"
          "       privcall --help | --version\n"
          "\n"
          "Keeps secrets in a vault: code and memory that a program can call, but not\n"
          "read. `privcall COMMAND --help` describes a command.\n"
          "\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-7s  %s\n", commands[i].name, commands[i].summary);
    fputs("\n"
          "Options:\n"
          "  --version   Print the version.\n"
          "  -h, --help  Print this help.\n"
          "\n"
          "Exit status:\n"
          "  0  Success.\n"
          "  1  Failure. Each command has its own list.\n"
          "  2  The command line is wrong.\n"
          "\n"
          "Example:\n"
          "  privcall doctor\n"
          "  privcall build -o out/passwords passwords.c\n",
          stream);
}

static int run(int argc, char **argv)
{
    if (argc < 1) {
        print_usage(stderr);
        return PC_EXIT_USAGE;
    }
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        print_usage(stdout);
        return PC_EXIT_OK;
    }
    if (strcmp(argv[0], "--version") == 0) {
        puts("privcall " PC_VERSION);
        return PC_EXIT_OK;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            program_invocation_short_name = pc_format("privcall %s", argv[0]);
            return commands[i].run(argc, argv);
        }
    }
    fprintf(stderr, "privcall: there is no command `%s`; `privcall --help` lists them\n", argv[0]);
    return PC_EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = run(argc - 1, argv + 1);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "privcall: cannot write the output: %s\n", strerror(errno));
        return PC_EXIT_FAILED;
    }
    return status;
}
