/* A vault that cannot start, as with a library that needs its configuration file. */
#include <privcall/vault.h>

#include <fcntl.h>
#include <stdlib.h>

__attribute__((constructor)) static void read_configuration(void)
{
    if (open("/etc/passwd", O_RDONLY) < 0)
        abort();
}

PRIVCALL_DEFINE(nothing)
{
    return 0;
}
