#include "keys/client/environment.h"

#include "keys/client/connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

/* The kernel does the copying, so that none of our registers or buffers keeps a piece. */
int pc_variable_open(const char *name, struct pc_failure *failure)
{
    const char *value = secure_getenv(name);

    if (value == NULL)
        return pc_failed_with(failure, PC_KEY_VARIABLE_UNSET, "%s", name);
    /* Opening finds out whether a system-call filter would kill us for memfd_create. */
    int err = pc_connection_open(failure);
    if (err != 0)
        return err;
    size_t size = strlen(value);
    int fd = memfd_create("privcall-variable", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, value, size) == (ssize_t)size)
        return fd;
    err = pc_failed_to_open(failure, name);
    if (fd >= 0)
        close(fd);
    return err;
}

/* A string that putenv() was given may be read-only, and the kernel finds that without a crash. */
static void overwrite(char *value)
{
    size_t size = strlen(value);

    if (getrandom(value, 1, 0) == 1)
        explicit_bzero(value, size);
}

void pc_variable_wipe(const char *name)
{
    const size_t size = strlen(name);

    for (char **entry = environ; *entry != NULL; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=')
            overwrite(*entry + size + 1);
    (void)unsetenv(name);
}
