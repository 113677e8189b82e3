#include "key/link_file.h"

#include "common/commands.h"
#include "keys/client/link.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads no further than the first line of anything else, which may well be a key. */
static bool holds_only_a_link(const char *path)
{
    const ssize_t head = strlen(PC_LINK_BEGIN);
    char text[PC_LINK_TEXT_MAX + 1];
    char target[PC_LINK_PATH_SIZE];
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    ssize_t rest = -1;

    if (fd < 0)
        err(PC_EXIT_FAILED, "cannot tell whether %s is a link file", path);
    if (read(fd, text, (size_t)head) == head && memcmp(text, PC_LINK_BEGIN, (size_t)head) == 0)
        rest = read(fd, text + head, sizeof text - (size_t)head);
    close(fd);
    return rest >= 0 && pc_link_parse(text, (size_t)(head + rest), target) == PC_KEY_OK;
}

bool pc_link_file_check(const char *path)
{
    struct stat status;

    if (lstat(path, &status) != 0) {
        if (errno == ENOENT)
            return false;
        err(PC_EXIT_FAILED, "cannot write %s", path);
    }
    if (!S_ISREG(status.st_mode) || !holds_only_a_link(path))
        errx(PC_EXIT_FAILED,
             "%s exists and is not just a link file, so it stays as it is; choose another name",
             path);
    return true;
}

static bool fill(int fd, const char *text, size_t size)
{
    errno = ENOSPC; /* what a short write means */
    return write(fd, text, size) == (ssize_t)size && fsync(fd) == 0 && close(fd) == 0;
}

static _Noreturn void give_up(const char *made, const char *path)
{
    int cause = errno;

    unlink(made);
    errx(PC_EXIT_FAILED, "cannot write %s: %s", path, strerror(cause));
}

/* By renaming, so that a server that reloads meanwhile sees one link or the other. */
static void replace(const char *path, const char *text, size_t size)
{
    struct stat old;
    char *temporary;

    if (lstat(path, &old) != 0 || asprintf(&temporary, "%s.XXXXXX", path) < 0)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    int fd = mkstemp(temporary);
    if (fd < 0)
        err(PC_EXIT_FAILED, "cannot write beside %s", path);
    if (fchown(fd, old.st_uid, old.st_gid) != 0 || fchmod(fd, old.st_mode & 0666) != 0 ||
        !fill(fd, text, size) || rename(temporary, path) != 0)
        give_up(temporary, path);
    free(temporary);
}

void pc_link_file_write(const char *path, const char *text, size_t size, mode_t mode)
{
    if (pc_link_file_check(path)) {
        replace(path, text, size);
        return;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (fd < 0)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    if (!fill(fd, text, size))
        give_up(path, path);
}
