/*
 * getenv(), unsetenv() and strlen() leave pieces of variables in vector registers, which a signal
 * then saves on a stack for good. So this does their work one byte at a time.
 */
#include "keys/client/environment.h"

#include "keys/client/connection.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>

static char *value_in(char *entry, const volatile char *name)
{
    for (; *name != '\0'; name++)
        if (*entry++ != *name)
            return NULL;
    return *entry == '=' ? entry + 1 : NULL;
}

static const char *find(const char *name)
{
    if (environ == NULL || getauxval(AT_SECURE) != 0)
        return NULL;
    const char *value = NULL;
    for (char **entry = environ; value == NULL && *entry != NULL; entry++)
        value = value_in(*entry, name);
    return value;
}

static size_t length_of(const volatile char *value)
{
    size_t size = 0;

    while (value[size] != '\0')
        size++;
    return size;
}

/* The kernel does the copying, so that none of our registers or buffers keeps a piece. */
int pc_variable_open(const char *name, struct pc_failure *failure)
{
    const char *value = find(name);

    /* Any other name may be a key that was given by mistake, which must not reach a log. */
    bool is_usual = name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")] == '\0';
    if (value == NULL)
        return pc_failed_with(failure, PC_KEY_VARIABLE_UNSET, "%s", is_usual ? name : "");
    /* Opening finds out whether a system-call filter would kill us for memfd_create. */
    int err = pc_connection_open(failure);
    if (err != 0)
        return err;
    size_t size = length_of(value);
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
    size_t size = length_of(value);

    if (getrandom(value, 1, 0) == 1)
        explicit_bzero(value, size);
}

void pc_variable_wipe(const char *name)
{
    char **kept = environ;

    for (char **entry = environ; *entry != NULL; entry++) {
        char *value = value_in(*entry, name);
        if (value != NULL)
            overwrite(value);
        else
            *kept++ = *entry;
    }
    *kept = NULL;
}
