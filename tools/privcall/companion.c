/* Commands that hold vaults are programs of their own, since it takes this one to build a vault. */
#include "common/commands.h"
#include "common/files.h"
#include "common/strings.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

int pc_command_companion(int argc, char **argv)
{
    const char *path = pc_installed_path(pc_format("lib/privcall/privcall-%s", argv[0]));

    (void)argc;
    execv(path, argv);
    fprintf(stderr, "privcall %s: cannot run %s: %s; install privcall again\n", argv[0], path,
            strerror(errno));
    return PC_EXIT_FAILED;
}
