/* Paths, and reading and writing whole files. A failure ends the command with a message. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* `data` has a NUL after it. */
struct pc_contents {
    char *data;
    size_t size;
};

struct pc_contents pc_read_file(const char *path);
FILE *pc_create_file(const char *path);
/* Closes the stream. It is a failure if any write to it failed. */
void pc_finish_file(FILE *stream, const char *path);

/* The part of a path up to and including its last slash, which may be nothing. */
char *pc_folder_of(const char *path);
/* Where a file of this installation is. `relative` starts with bin/, lib/ or include, which stand
 * for whatever folders the packager chose. */
const char *pc_installed_path(const char *relative);
/* $TMPDIR, or /tmp if that is not set or is empty. */
const char *pc_temporary_folder(void);
/* Removes a folder with the files in it, as far as it can. It goes into no other folder. */
void pc_remove_folder(const char *path);
