/* The commands of the privcall program. Each gets its own name as argv[0]. */
#ifndef PC_COMMON_COMMANDS_H
#define PC_COMMON_COMMANDS_H

enum pc_exit_code {
    PC_EXIT_OK = 0,
    PC_EXIT_FAILED = 1,
    PC_EXIT_USAGE = 2,
};

int pc_command_build(int argc, char **argv);
int pc_command_inspect(int argc, char **argv);
/* Runs lib/privcall/privcall-COMMAND. */
int pc_command_companion(int argc, char **argv);

#endif
