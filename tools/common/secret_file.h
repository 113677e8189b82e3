/* Opens a key or a passphrase that a command was given, which may well come through a pipe. */
#pragma once

#include <stdio.h>

/*
 * Takes a regular file, a pipe with a writer, the command's terminal or /dev/null. For anything
 * else it names the cause and exits with `failure_status`. The stream has no buffer to wipe.
 */
FILE *pc_open_secret_file(const char *path, int failure_status);
/* Reads the first line of such a file, without its line end, or exits likewise. */
void pc_read_passphrase_file(const char *path, char *line, size_t room, int failure_status);
