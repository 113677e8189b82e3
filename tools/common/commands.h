/* The exit codes of every command, and the two commands that are built into bin/privcall. */
#pragma once

enum pc_exit_code {
    PC_EXIT_OK = 0,
    PC_EXIT_FAILED = 1,
    PC_EXIT_USAGE = 2,
};

/* Each gets its own name as argv[0]. */
int pc_command_build(int argc, char **argv);
int pc_command_inspect(int argc, char **argv);
