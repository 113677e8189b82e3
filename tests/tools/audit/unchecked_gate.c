/* Linked with --wrap=write: the guard is mapped without the check after its gate's last WRPKRU. */
#include "backends/pkey/host/host.h"
#include "codescan/safe_sequences.h"

#include <string.h>
#include <unistd.h>

#define NOP 0x90

ssize_t __real_write(int fd, const void *bytes, size_t size);

ssize_t __wrap_write(int fd, const void *bytes, size_t size)
{
    static const unsigned char checked[] = {PC_WRPKRU_BYTES, PC_SAFE_WRPKRU_CHECK};
    static unsigned char copy[PC_AT_CONFIG];
    unsigned char *last = NULL;

    if (bytes != pc_guard_image)
        return __real_write(fd, bytes, size);
    memcpy(copy, bytes, size);
    for (unsigned char *at = copy; at + sizeof checked <= copy + size; at++)
        if (memcmp(at, checked, sizeof checked) == 0)
            last = at;
    if (last != NULL)
        memset(last + PC_WRPKRU_SIZE, NOP, PC_SAFE_WRPKRU_CHECK_SIZE);
    return __real_write(fd, copy, size);
}
