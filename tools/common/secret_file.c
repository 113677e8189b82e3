/* Opens a file of secrets without hanging on a pipe or disturbing a device. */
#include "common/secret_file.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A shell starts a named pipe's writer and its reader in either order. */
#define WRITER_TIMEOUT_MS 2000

static bool is_device(const struct stat *status, const char *path)
{
    struct stat other;

    return S_ISCHR(status->st_mode) && stat(path, &other) == 0 && S_ISCHR(other.st_mode) &&
           other.st_rdev == status->st_rdev;
}

static bool is_acceptable(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISFIFO(status->st_mode) ||
           is_device(status, "/dev/null") || is_device(status, "/dev/tty") ||
           (isatty(STDIN_FILENO) && is_device(status, "/dev/stdin"));
}

/* Reading waits for as long as there is a writer, which may be asking for a passphrase itself. */
static bool pipe_has_data(FILE *file)
{
    struct pollfd readable = {.fd = fileno(file), .events = POLLIN};

    (void)poll(&readable, 1, WRITER_TIMEOUT_MS);
    int first = getc(file);
    return first != EOF && ungetc(first, file) != EOF;
}

FILE *pc_open_secret_file(const char *path, int failure_status)
{
    struct stat status;

    /* Opening a device can disturb it. */
    if (stat(path, &status) != 0)
        err(failure_status, "cannot read %s", path);
    if (!is_acceptable(&status))
        errx(failure_status, "cannot read %s: it is not a regular file or a pipe", path);

    /* Without O_NONBLOCK, opening a named pipe waits for a writer for ever. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    FILE *file = fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 ? fdopen(fd, "r") : NULL;
    if (file == NULL || setvbuf(file, NULL, _IONBF, 0) != 0)
        err(failure_status, "cannot read %s", path);
    if (S_ISFIFO(status.st_mode) && !pipe_has_data(file))
        errx(failure_status, "cannot read %s: nothing was written to that pipe", path);
    return file;
}

void pc_read_passphrase_file(const char *path, char *line, size_t room, int failure_status)
{
    FILE *file = pc_open_secret_file(path, failure_status);

    if (fgets(line, (int)room, file) == NULL && ferror(file))
        err(failure_status, "cannot read the passphrase from %s", path);
    size_t size = strcspn(line, "\r\n");
    int next = size == room - 1 ? fgetc(file) : EOF;
    if (next != EOF && next != '\r' && next != '\n')
        errx(failure_status, "the passphrase in %s is longer than the limit of %zu bytes", path,
             size);
    fclose(file);
    line[size] = '\0';
}
