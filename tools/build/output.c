/* Checks what the output would replace, and renames the new files into place. */
#include "build/output.h"

#include "build/depfile.h"
#include "build/generate.h"
#include "build/scratch.h"
#include "common/commands.h"
#include "common/replace.h"
#include "common/strings.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const char *left, const char *right)
{
    struct stat first, second;

    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static void check_not_among(const char *path, const struct pc_list *inputs, const char *option)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (is_same_file(path, inputs->items[i]))
            errx(PC_EXIT_FAILED, "writing %s would overwrite the input %s; give another %s", path,
                 inputs->items[i], option);
}

/* Returns whether there is anything at `path` to lose. */
static bool check_replaceable(const struct pc_build_options *options, const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0) {
        if (errno != ENOENT)
            err(PC_EXIT_FAILED, "cannot write %s", path);
        return false;
    }
    if (!S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; move it, or give another -o", path);
    check_not_among(path, &options->sources, "-o");
    check_not_among(path, &options->libraries, "-o");
    return status.st_size > 0;
}

void pc_check_output(const struct pc_build_options *options)
{
    const char *header = options->header_path;

    check_replaceable(options, options->object_path);
    if (check_replaceable(options, header) && !strstr(pc_read_file(header).data, PC_HEADER_MARK))
        errx(PC_EXIT_FAILED,
             "%s was not written by privcall, so it is not overwritten; move it, or give "
             "another -o",
             header);
}

static void make_folders_for(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        const char *folder = pc_format("%.*s", (int)(slash - path), path);

        if (access(folder, F_OK) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            err(PC_EXIT_FAILED, "cannot create the folder %s", folder);
    }
}

/* Writes a temporary file beside `path`, which is removed at exit unless it was renamed. */
static const char *stage(const char *path, struct pc_contents content)
{
    mode_t mask = umask(0);

    umask(mask);

    struct pc_new_file file = {content.data, content.size, DEFFILEMODE & ~mask,
                               .is_build_output = true};
    const char *staged = pc_write_beside(path, &file);
    if (!staged)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    pc_remove_at_exit(staged);
    return staged;
}

static bool is_same_place(const char *left, const char *right)
{
    return strcmp(basename(left), basename(right)) == 0 &&
           is_same_file(pc_format("%s.", pc_folder_of(left)),
                        pc_format("%s.", pc_folder_of(right)));
}

void pc_publish_depfile(const struct pc_build_options *options, const struct pc_list *inputs)
{
    const char *path = options->depfile_path;
    struct pc_contents text = pc_depfile_text(options->object_path, inputs);
    struct stat status;

    make_folders_for(path);
    if (is_same_place(path, options->header_path) || is_same_place(path, options->object_path))
        errx(PC_EXIT_FAILED, "%s is an output already; give another --depfile", path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; move it, or give another --depfile", path);
    check_not_among(path, inputs, "--depfile");
    if (rename(stage(path, text), path) != 0)
        err(PC_EXIT_FAILED, "cannot write %s", path);
}

void pc_publish_output(const struct pc_build_options *options, struct pc_contents header,
                       struct pc_contents object)
{
    const char *header_path = options->header_path;

    make_folders_for(header_path);

    const char *new_header = stage(header_path, header);
    const char *new_object = stage(options->object_path, object);
    const char *old_header =
        access(header_path, F_OK) == 0 ? stage(header_path, pc_read_file(header_path)) : NULL;

    if (rename(new_header, header_path) != 0)
        err(PC_EXIT_FAILED, "cannot write %s", header_path);
    if (rename(new_object, options->object_path) != 0) {
        int error = errno;

        if (old_header)
            rename(old_header, header_path);
        else
            unlink(header_path);
        errx(PC_EXIT_FAILED, "cannot write %s: %s", options->object_path, strerror(error));
    }
}
