/* Reads the input, and checks what the output would replace. */
#include "rewrite/files.h"

#include "common/commands.h"
#include "rewrite/elf_copy.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct pc_input pc_read_input(const char *path)
{
    struct pc_input input = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0 || fstat(fd, &input.status) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", path);
    if (!S_ISREG(input.status.st_mode))
        errx(PC_EXIT_FAILED, "%s: not a regular file", path);
    size_t size = (size_t)input.status.st_size;
    if (size > PC_ELF_COPY_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: larger than 2 GiB", path);

    input.bytes = pc_allocate_zeros(size, 1);
    while (input.size < size) {
        ssize_t got = read(fd, input.bytes + input.size, size - input.size);
        if (got < 0)
            err(PC_EXIT_FAILED, "cannot read %s", path);
        if (got == 0)
            errx(PC_EXIT_FAILED, "%s: it is shorter than its size says", path);
        input.size += (size_t)got;
    }
    close(fd);
    return input;
}

char *pc_resolve_output(const char *path, const struct pc_input *input)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    if (!exists && errno != ENOENT)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    if (exists && status.st_dev == input->status.st_dev && status.st_ino == input->status.st_ino)
        errx(PC_EXIT_USAGE, "%s is the input, which is never changed; name another file", path);
    if (exists ? !S_ISREG(status.st_mode) : lstat(path, &status) == 0)
        errx(PC_EXIT_FAILED, "%s exists, and is not a regular file", path);
    char *resolved = exists ? realpath(path, NULL) : strdup(path);
    if (resolved == NULL)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    return resolved;
}
