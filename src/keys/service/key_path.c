/* Follows a path one name at a time, so that nothing can change between a check and its use. */
#include "keys/service/key_path.h"

#include "keys/client/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_SYMBOLIC_LINKS 40 /* as in Linux */
#define NO_USER            ((uid_t)-1)

struct walk {
    int fd;             /* of the last name that was not a symbolic link */
    struct stat status; /* of the last name */
    char *text;
    char *rest; /* of the text, or NULL at its end */
    unsigned symbolic_links;
    uid_t stranger; /* who owns any symbolic links that are neither root's nor ours */
    bool has_two_strangers;
};

static void move_to(struct walk *walk, int fd)
{
    if (walk->fd >= 0)
        close(walk->fd);
    walk->fd = fd;
}

/* Puts `path` before what is left to walk. */
static bool prepend(struct walk *walk, const char *path)
{
    char *text;

    if (asprintf(&text, "%s/%s", path, walk->rest != NULL ? walk->rest : "") < 0)
        return false;
    free(walk->text);
    walk->text = walk->rest = text;
    if (path[0] == '/')
        move_to(walk, open("/", O_PATH | O_CLOEXEC));
    return walk->fd >= 0;
}

static bool follow(struct walk *walk, int link_fd)
{
    char target[PATH_MAX] = "";
    uid_t owner = walk->status.st_uid;

    if (owner != 0 && owner != geteuid()) {
        walk->has_two_strangers |= walk->stranger != NO_USER && walk->stranger != owner;
        walk->stranger = owner;
    }
    errno = ELOOP;
    return ++walk->symbolic_links <= MAX_SYMBOLIC_LINKS &&
           readlinkat(link_fd, "", target, sizeof target - 1) > 0 && prepend(walk, target);
}

static bool step(struct walk *walk, const char *name)
{
    int fd = openat(walk->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool is_done = fstat(fd, &walk->status) == 0;
    if (is_done && !S_ISLNK(walk->status.st_mode)) {
        move_to(walk, fd);
        return true;
    }
    is_done = is_done && follow(walk, fd);
    close(fd);
    return is_done;
}

int pc_key_path_open(const char *path, struct pc_failure *failure)
{
    struct walk walk = {.fd = -1, .stranger = NO_USER};
    bool is_found = prepend(&walk, path);
    int err = 0;

    while (is_found && walk.rest != NULL) {
        const char *name = strsep(&walk.rest, "/");
        is_found = name[0] == '\0' || step(&walk, name);
    }
    if (!is_found)
        err = pc_failed_to_open(failure, path);
    else if (walk.has_two_strangers ||
             (walk.stranger != NO_USER && walk.stranger != walk.status.st_uid))
        err = pc_failed_with(failure, PC_KEY_PATH_UNSAFE, "%s leads through one of user %u", path,
                             walk.stranger);
    free(walk.text);
    if (err != 0)
        move_to(&walk, err);
    return walk.fd;
}

int pc_key_path_open_to_read(const char *path, struct pc_failure *failure)
{
    char same_file[sizeof "/proc/self/fd/-2147483648"];
    int found = pc_key_path_open(path, failure);

    if (found < 0)
        return found;
    (void)snprintf(same_file, sizeof same_file, "/proc/self/fd/%d", found);
    int fd = pc_key_file_open(same_file, path, failure);
    close(found);
    return fd;
}
