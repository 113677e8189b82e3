/* The program may not read a file until it is known to be a link. */
#include "keys/client/source.h"

#include "keys/client/key_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This reads one byte at a time, and so no more of a secret than its first. */
static bool starts_as_link(int fd)
{
    char byte = 0;
    size_t same = 0;

    while (PC_LINK_BEGIN[same] != '\0' && read(fd, &byte, 1) == 1 && byte == PC_LINK_BEGIN[same])
        same++;
    explicit_bzero(&byte, sizeof byte);
    return PC_LINK_BEGIN[same] == '\0';
}

static int read_link(int fd, const char *path, struct pc_link *link, struct pc_failure *failure)
{
    char *text = malloc(PC_KEY_FILE_MAX);

    if (text == NULL)
        return pc_failed(failure, PC_KEY_NO_MEMORY);
    ssize_t size = pread(fd, text, PC_KEY_FILE_MAX, 0);
    int err = size < 0 ? pc_failed_to_open(failure, path) : 0;
    if (err == 0) {
        enum pc_reason reason = pc_link_find(text, (size_t)size, link);
        if (reason != PC_KEY_OK)
            err = pc_failed_with(failure, reason == PC_KEY_NOT_FOUND ? PC_KEY_LINK_DAMAGED : reason,
                                 "%s", path);
        explicit_bzero(text, (size_t)size);
    }
    free(text);
    return err;
}

/* The file is read again later, perhaps from another directory. Symbolic links may change too. */
static int link_to(const char *path, struct pc_link *link, struct pc_failure *failure)
{
    if (path[0] != '/' && getcwd(link->path, sizeof link->path) == NULL)
        return pc_failed_to_open(failure, path);
    size_t used = strlen(link->path);
    size_t room = sizeof link->path - used;
    if ((size_t)snprintf(link->path + used, room, "%s%s", used != 0 ? "/" : "", path) < room)
        return 0;
    errno = ENAMETOOLONG;
    return pc_failed_to_open(failure, path);
}

static int load_open(int fd, const char *path, struct pc_link *link, pc_source_loader *load,
                     void *arguments, struct pc_failure *failure)
{
    /* A service link must work where no vault can start. One that follows other text needs one. */
    if (!starts_as_link(fd)) {
        int err = link_to(path, link, failure);
        if (err == 0)
            err = load(link, arguments, failure);
        if (err == 0 || failure->reason != PC_KEY_IS_LINK)
            return err;
    }
    int err = read_link(fd, path, link, failure);
    return err != 0 ? err : load(link, arguments, failure);
}

/* Other libraries take the key itself, and an error that quoted one would put it in a log. */
static const char *name_of(const char *path)
{
    size_t size = strlen(path);
    bool may_be_key = strchr(path, '\n') != NULL || strstr(path, "-----") != NULL ||
                      (size >= 16 && strchr(path, '.') == NULL &&
                       (path[size - 1] == '=' || strchr(path, '/') == NULL));

    return may_be_key ? "the path is not shown, since it looks like a key itself" : path;
}

int pc_source_load(const char *path, pc_source_loader *load, void *arguments,
                   struct pc_failure *failure)
{
    int fd = pc_key_file_open(path, name_of(path), failure);

    if (fd < 0)
        return fd;
    struct pc_link *link = calloc(1, sizeof *link);
    int err = link == NULL ? pc_failed(failure, PC_KEY_NO_MEMORY)
                           : load_open(fd, path, link, load, arguments, failure);
    if (link != NULL)
        explicit_bzero(link, sizeof *link);
    free(link);
    close(fd);
    return err;
}
