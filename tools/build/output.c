/* Checks what the output would replace, and renames the new files into place. */
#include "build/output.h"

#include "build/depfile.h"
#include "build/scratch.h"
#include "common/commands.h"
#include "common/memory.h"
#include "common/replace.h"
#include "common/strings.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool pc_is_same_file(const char *left, const char *right)
{
    struct stat first, second;

    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

void pc_add_output(struct pc_outputs *outputs, struct pc_output output)
{
    outputs->items = pc_resize(outputs->items, outputs->count + 1, sizeof *outputs->items);
    outputs->items[outputs->count++] = output;
}

void pc_fill_output(struct pc_outputs *outputs, const char *path, struct pc_contents contents)
{
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].path, path) == 0)
            outputs->items[i].contents = contents;
}

static void check_not_among(const char *path, const struct pc_list *inputs, const char *option)
{
    for (size_t i = 0; i < inputs->count; i++)
        if (pc_is_same_file(path, inputs->items[i]))
            errx(PC_EXIT_FAILED, "writing %s would overwrite the input %s; give another %s", path,
                 inputs->items[i], option);
}

static bool is_ours(const struct pc_output *output)
{
    struct pc_contents old = pc_read_file(output->path);

    if (old.size == 0)
        return output->may_be_empty;
    return memmem(old.data, old.size, output->mark, strlen(output->mark)) &&
           (!output->beside || access(output->beside, F_OK) == 0);
}

static void check_replaceable(const struct pc_build_options *options,
                              const struct pc_output *output)
{
    const char *path = output->path;
    struct stat status;

    if (stat(path, &status) != 0) {
        if (errno != ENOENT)
            err(PC_EXIT_FAILED, "cannot write %s", path);
        return;
    }
    if (!S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; move it, or give another -o", path);
    check_not_among(path, &options->sources, "-o");
    check_not_among(path, &options->libraries, "-o");
    if (output->mark && !is_ours(output))
        errx(PC_EXIT_FAILED,
             "%s was not written by privcall, so it is not overwritten; move it, or give "
             "another -o",
             path);
}

void pc_check_outputs(const struct pc_build_options *options, const struct pc_outputs *outputs)
{
    /* Backwards, so that a bad -o is reported for the object, which every build has. */
    for (size_t i = outputs->count; i-- > 0;)
        check_replaceable(options, &outputs->items[i]);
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
           pc_is_same_file(pc_format("%s.", pc_folder_of(left)),
                           pc_format("%s.", pc_folder_of(right)));
}

void pc_publish_depfile(const struct pc_build_options *options, const struct pc_outputs *outputs,
                        const struct pc_list *inputs)
{
    const char *path = options->depfile_path;
    struct pc_contents text = pc_depfile_text(options->object_path, inputs);
    struct stat status;

    make_folders_for(path);
    for (size_t i = 0; i < outputs->count; i++)
        if (is_same_place(path, outputs->items[i].path))
            errx(PC_EXIT_FAILED, "%s is an output already; give another --depfile", path);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file; move it, or give another --depfile", path);
    check_not_among(path, inputs, "--depfile");
    if (rename(stage(path, text), path) != 0)
        err(PC_EXIT_FAILED, "cannot write %s", path);
}

/* `saved` is a copy of what was at `path`, or NULL if nothing was. */
static void put_back(const char *path, const char *saved)
{
    if (saved)
        rename(saved, path);
    else
        unlink(path);
}

void pc_publish_outputs(const struct pc_outputs *outputs)
{
    struct pc_list staged = {0}, saved = {0};

    for (size_t i = 0; i < outputs->count; i++) {
        const char *path = outputs->items[i].path;
        /* Nothing can fail after the last, which is the object and large. */
        bool needs_copy = i + 1 < outputs->count && access(path, F_OK) == 0;

        make_folders_for(path);
        pc_list_add(&staged, stage(path, outputs->items[i].contents));
        pc_list_add(&saved, needs_copy ? stage(path, pc_read_file(path)) : NULL);
    }
    for (size_t i = 0; i < outputs->count; i++) {
        if (rename(staged.items[i], outputs->items[i].path) == 0)
            continue;
        warn("cannot write %s", outputs->items[i].path);
        while (i-- > 0)
            put_back(outputs->items[i].path, saved.items[i]);
        exit(PC_EXIT_FAILED);
    }
}
