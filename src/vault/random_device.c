/*
 * Lets libraries read /dev/urandom and /dev/random. link.rsp redirects their calls here, and the
 * bytes come from getrandom(), so no sandbox has to allow a file. Nothing here has any state for a
 * copy of the vault to repeat. A call about another path or descriptor goes on to libc.
 */
#undef _FILE_OFFSET_BITS /* each function here is the one of its own name */
#undef _TIME_BITS

#include "vault/random_device.h"

#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Weak, since a vault may wrap the same function itself. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    __attribute__((weak)) type __wrap_##name(__VA_ARGS__)

#define UNPACK(...) __VA_ARGS__

static bool is_device(const char *path)
{
    return path != NULL && (strcmp(path, "/dev/urandom") == 0 || strcmp(path, "/dev/random") == 0);
}

static bool opens_device(const char *path, int flags)
{
    return (flags & (O_ACCMODE | O_DIRECTORY | O_EXCL)) == O_RDONLY && is_device(path);
}

/* `parameters` and `arguments` are those before the flags. __NAME_2 is the fortified form. */
#define WRAP_OPEN(name, parameters, arguments)                                                     \
    WRAP(int, name, UNPACK parameters, int flags, ...)                                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                         \
        va_end(rest);                                                                              \
        return opens_device(path, flags) ? PC_RANDOM_FD                                            \
                                         : __real_##name(UNPACK arguments, flags, mode);           \
    }                                                                                              \
    WRAP(int, __##name##_2, UNPACK parameters, int flags)                                          \
    {                                                                                              \
        return opens_device(path, flags) ? PC_RANDOM_FD                                            \
                                         : __real___##name##_2(UNPACK arguments, flags);           \
    }

WRAP_OPEN(open, (const char *path), (path))
WRAP_OPEN(open64, (const char *path), (path))
WRAP_OPEN(openat, (int folder, const char *path), (folder, path))
WRAP_OPEN(openat64, (int folder, const char *path), (folder, path))

WRAP(ssize_t, read, int fd, void *bytes, size_t count)
{
    /* std::ifstream refills its buffer with this size. See read_stream() for why it gets less. */
    if (fd == PC_RANDOM_STREAM_FD && count == BUFSIZ - 1)
        count = 1;
    return pc_is_random_fd(fd) ? getrandom(bytes, count, 0) : __real_read(fd, bytes, count);
}

WRAP(ssize_t, __read_chk, int fd, void *bytes, size_t count, size_t room)
{
    return pc_is_random_fd(fd) && count <= room ? getrandom(bytes, count, 0)
                                                : __real___read_chk(fd, bytes, count, room);
}

WRAP(int, close, int fd)
{
    return pc_is_random_fd(fd) ? 0 : __real_close(fd);
}

/* A byte at a time, since every copy of the vault would hand out what is left in a buffer. */
static ssize_t read_stream(void *unused, char *bytes, size_t room)
{
    (void)unused;
    return getrandom(bytes, room > 0, 0);
}

static bool only_reads(const char *mode)
{
    return mode[0] == 'r' && strchr(mode, '+') == NULL;
}

static FILE *open_stream(void)
{
    FILE *stream = fopencookie(NULL, "r", (cookie_io_functions_t){.read = read_stream});

    if (stream != NULL)
        stream->_fileno = PC_RANDOM_STREAM_FD;
    return stream;
}

WRAP(FILE *, fdopen, int fd, const char *mode)
{
    return pc_is_random_fd(fd) && only_reads(mode) ? open_stream() : __real_fdopen(fd, mode);
}

WRAP(int, access, const char *path, int wanted)
{
    return (wanted & ~R_OK) == 0 && is_device(path) ? 0 : __real_access(path, wanted);
}

/* Careful libraries check that they have opened a character device, and set its flags. */
#define WRAP_FILE_CALLS(bits)                                                                      \
    static int describe##bits(struct stat##bits *status)                                           \
    {                                                                                              \
        *status = (struct stat##bits){                                                             \
            .st_mode = S_IFCHR | 0444, .st_nlink = 1, .st_rdev = makedev(1, 9), .st_blksize = 1};  \
        return 0;                                                                                  \
    }                                                                                              \
    WRAP(int, stat##bits, const char *path, struct stat##bits *status)                             \
    {                                                                                              \
        return is_device(path) ? describe##bits(status) : __real_stat##bits(path, status);         \
    }                                                                                              \
    WRAP(int, fstat##bits, int fd, struct stat##bits *status)                                      \
    {                                                                                              \
        return pc_is_random_fd(fd) ? describe##bits(status) : __real_fstat##bits(fd, status);      \
    }                                                                                              \
    WRAP(int, fcntl##bits, int fd, int command, ...)                                               \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, command);                                                                   \
        void *argument = va_arg(rest, void *); /* as libc takes it, whatever the command */        \
        va_end(rest);                                                                              \
        if (pc_is_random_fd(fd) && command == F_GETFD)                                             \
            return FD_CLOEXEC;                                                                     \
        if (pc_is_random_fd(fd) &&                                                                 \
            (command == F_SETFD || command == F_GETFL || command == F_SETFL))                      \
            return 0;                                                                              \
        return __real_fcntl##bits(fd, command, argument);                                          \
    }                                                                                              \
    WRAP(FILE *, fopen##bits, const char *path, const char *mode)                                  \
    {                                                                                              \
        return is_device(path) && only_reads(mode) ? open_stream()                                 \
                                                   : __real_fopen##bits(path, mode);               \
    }

WRAP_FILE_CALLS()
WRAP_FILE_CALLS(64)

/* The device is always ready, so a wait that includes it ends at once. Gives how many are ready. */
static int poll_device(struct pollfd *files, nfds_t count)
{
    int ready = 0;

    for (nfds_t i = 0; i < count; i++) {
        files[i].revents = (short)(pc_is_random_fd(files[i].fd) ? files[i].events & POLLIN : 0);
        ready += files[i].revents != 0;
    }
    return ready;
}

WRAP(int, poll, struct pollfd *files, nfds_t count, int timeout)
{
    int ready = poll_device(files, count);

    return ready > 0 ? ready : __real_poll(files, count, timeout);
}

WRAP(int, __poll_chk, struct pollfd *files, nfds_t count, int timeout, size_t room)
{
    int ready = count <= room / sizeof *files ? poll_device(files, count) : 0;

    return ready > 0 ? ready : __real___poll_chk(files, count, timeout, room);
}

WRAP(int, select, int end, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout)
{
    fd_set found;
    int ready = 0;

    FD_ZERO(&found);
    for (int fd = PC_RANDOM_STREAM_FD; reads != NULL && fd <= PC_RANDOM_FD && fd < end; fd++) {
        if (FD_ISSET(fd, reads)) {
            FD_SET(fd, &found);
            ready++;
        }
    }
    if (ready == 0)
        return __real_select(end, reads, writes, errors, timeout);
    if (writes != NULL)
        FD_ZERO(writes);
    if (errors != NULL)
        FD_ZERO(errors);
    *reads = found;
    return ready;
}
