/* Putting the output in place: all of it or none, and never over a user's own file. */
#pragma once

#include "build/options.h"
#include "common/files.h"
#include "common/list.h"

struct pc_output {
    const char *path;
    const char *mark;   /* if set, a file that is there already is ours only if it holds this */
    const char *beside; /* if set, only if this other output is there too */
    bool may_be_empty;  /* an empty file needs no mark, since a build system may have made it */
    struct pc_contents contents;
};

struct pc_outputs {
    struct pc_output *items;
    size_t count;
};

bool pc_is_same_file(const char *left, const char *right);

void pc_add_output(struct pc_outputs *outputs, struct pc_output output);
void pc_fill_output(struct pc_outputs *outputs, const char *path, struct pc_contents contents);

/* Stops the build if the outputs would replace anything but earlier output. */
void pc_check_outputs(const struct pc_build_options *options, const struct pc_outputs *outputs);

/* Call this first, so that a new object never has an old list of inputs. */
void pc_publish_depfile(const struct pc_build_options *options, const struct pc_outputs *outputs,
                        const struct pc_list *inputs);

/* In the order of the list. */
void pc_publish_outputs(const struct pc_outputs *outputs);
