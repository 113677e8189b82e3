/* Routines that read the random device in each way that libraries do. */
#include <privcall/vault.h>

#include "probe_values.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#define REQUIRE(claim)                                                                             \
    if (!(claim))                                                                                  \
    return privcall_fail(EIO, "%s", #claim)

/* Flags that are not constant lead to the fortified forms. */
PRIVCALL_DEFINE(open_path, int, how, privcall_in, path, int, flags)
{
    const int fds[] = {
        open(path.data, flags),
        open(path.data, flags, 0),
        open64(path.data, flags),
        open64(path.data, flags, 0),
        openat(AT_FDCWD, path.data, flags),
        openat(AT_FDCWD, path.data, flags, 0),
        openat64(AT_FDCWD, path.data, flags),
        openat64(AT_FDCWD, path.data, flags, 0),
    };
    _Static_assert(sizeof fds == WAYS_TO_OPEN * sizeof *fds, "the tests try each way");

    return fds[how] < 0 ? -errno : fds[how];
}

PRIVCALL_DEFINE(inspect_device, privcall_in, path, int, fd, uint32_t, one)
{
    struct pollfd waits[2] = {{.fd = fd, .events = POLLIN}};
    struct stat64 large;
    struct stat status;
    fd_set reads;

    REQUIRE(access(path.data, R_OK) == 0);
    REQUIRE(stat(path.data, &status) == 0 && S_ISCHR(status.st_mode));
    REQUIRE(stat64(path.data, &large) == 0 && S_ISCHR(large.st_mode));
    REQUIRE(fstat(fd, &status) == 0 && S_ISCHR(status.st_mode));
    REQUIRE(fstat64(fd, &large) == 0 && S_ISCHR(large.st_mode));
    REQUIRE(fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl64(fd, F_GETFD) == FD_CLOEXEC);
    REQUIRE((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY);
    REQUIRE(poll(waits, 1, -1) == 1 && poll(waits, one, -1) == 1 && waits[0].revents == POLLIN);
    FD_ZERO(&reads);
    FD_SET(fd, &reads);
    REQUIRE(select(fd + 1, &reads, NULL, NULL, NULL) == 1 && FD_ISSET(fd, &reads));
    REQUIRE(write(fd, "x", 1) == -1);
    return 0;
}

PRIVCALL_DEFINE(read_fd, int, fd, uint32_t, size)
{
    uint64_t drawn[2] = {0};

    REQUIRE(read(fd, &drawn[0], sizeof *drawn) == sizeof *drawn);
    REQUIRE(read(fd, &drawn[1], size) == (ssize_t)size && drawn[0] != 0 && drawn[1] != 0);
    return (int64_t)((drawn[0] ^ drawn[1]) >> 1);
}

PRIVCALL_DEFINE(close_fd, int, fd)
{
    return close(fd) == 0 ? 0 : -errno;
}

static FILE *stream;

PRIVCALL_DEFINE(open_stream, int, how, privcall_in, path, privcall_in, mode)
{
    static char buffer[BUFSIZ];

    REQUIRE(stream == NULL || fclose(stream) == 0);
    stream = how == BY_FDOPEN    ? fdopen(open(path.data, O_RDONLY), mode.data)
             : how == BY_FOPEN64 ? fopen64(path.data, mode.data)
                                 : fopen(path.data, mode.data);
    if (stream == NULL)
        return -errno;
    REQUIRE(how != WITH_OWN_BUFFER || setvbuf(stream, buffer, _IOFBF, sizeof buffer) == 0);
    return fileno(stream);
}

PRIVCALL_DEFINE(read_stream)
{
    uint64_t drawn;

    REQUIRE(fread(&drawn, sizeof drawn, 1, stream) == 1);
    return (int64_t)(drawn >> 1);
}
