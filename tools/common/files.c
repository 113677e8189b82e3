/* Reads, writes and removes whole files, and finds those of the installation. */
#include "common/files.h"

#include "common/commands.h"
#include "common/memory.h"
#include "common/strings.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct pc_contents pc_read_file(const char *path)
{
    FILE *stream = fopen(path, "rbe");
    struct stat status;

    if (!stream || fstat(fileno(stream), &status) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", path);

    struct pc_contents bytes = {pc_resize(NULL, (size_t)status.st_size + 1, 1), 0};
    bytes.size = fread(bytes.data, 1, (size_t)status.st_size, stream);
    if (ferror(stream))
        err(PC_EXIT_FAILED, "cannot read %s", path);
    bytes.data[bytes.size] = '\0';
    fclose(stream);
    return bytes;
}

FILE *pc_create_file(const char *path)
{
    FILE *stream = fopen(path, "wbe");

    if (!stream)
        err(PC_EXIT_FAILED, "cannot create %s", path);
    return stream;
}

void pc_finish_file(FILE *stream, const char *path)
{
    bool failed = ferror(stream);

    if (fclose(stream) != 0 || failed)
        err(PC_EXIT_FAILED, "cannot write %s", path);
}

char *pc_folder_of(const char *path)
{
    return pc_format("%.*s", (int)(basename(path) - path), path);
}

/* The folder from which `steps` leads to `folder`. Both folders end with a slash. */
static char *above(const char *folder, const char *steps)
{
    char *top = pc_format("%s", folder);

    for (; steps != NULL && strlen(top) > 1; steps = strchr(steps + 1, '/')) {
        top[strlen(top) - 1] = '\0';
        *basename(top) = '\0';
    }
    return top;
}

const char *pc_installed_path(const char *relative)
{
    static char *program;

    if (!program)
        program = realpath("/proc/self/exe", NULL);
    if (!program)
        errx(PC_EXIT_FAILED,
             "cannot find where privcall is installed: /proc/self/exe: %s; mount /proc",
             strerror(errno));

    /* If the library folder is a symbolic link, its real path has another name. */
    const char *folder = pc_folder_of(program);
    bool is_in_lib = pc_ends_with(folder, "/privcall/");
    const char *prefix = above(folder, is_in_lib ? PC_LIBDIR "/privcall" : PC_BINDIR);
    const char *rest = strchrnul(relative, '/');

    if (!pc_starts_with(relative, "lib/"))
        return pc_format("%s%s%s", prefix,
                         pc_starts_with(relative, "bin/") ? PC_BINDIR : PC_INCLUDEDIR, rest);
    return is_in_lib ? pc_format("%s%s", above(folder, "privcall"), rest + 1)
                     : pc_format("%s" PC_LIBDIR "%s", prefix, rest);
}

const char *pc_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

void pc_remove_folder(const char *path)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder != NULL)
        closedir(folder);
    rmdir(path);
}
