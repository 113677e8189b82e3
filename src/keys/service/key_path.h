/*
 * Finds a key file for the service, which can read any file. A user who can write to a folder on
 * the key's path could point a symbolic link there at somebody else's key. So a symbolic link is
 * followed only if it belongs to root, to the service's user, or to the owner of the key file.
 */
#pragma once

#include "keys/client/failure.h"

/* Gives an O_PATH descriptor of the file, or a negative errno. `path` is absolute. */
int pc_key_path_open(const char *path, struct pc_failure *failure);
/* The same, but the descriptor can be read, and is checked as any key file is. */
int pc_key_path_open_to_read(const char *path, struct pc_failure *failure);
