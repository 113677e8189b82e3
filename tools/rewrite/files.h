/* The command's input and output. A failure ends it, and leaves every file as it was. */
#pragma once

#include <stddef.h>
#include <sys/stat.h>

struct pc_input {
    unsigned char *bytes;
    size_t size;
    struct stat status;
};

struct pc_input pc_read_input(const char *path);
/* The path to replace, which the caller frees. It is not the input, under any name. */
char *pc_resolve_output(const char *path, const struct pc_input *input);
