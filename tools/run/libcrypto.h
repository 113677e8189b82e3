/* Which OpenSSL a command will use, as far as its executable shows. */
#pragma once

#include "common/list.h"

#include <limits.h>

/* Searches as execvp() does. */
bool pc_find_executable(const char *command, char resolved[PATH_MAX]);
/* The paths of the libraries that it starts with. The list is empty if the loader cannot tell. */
struct pc_list pc_list_libraries(char *executable);
/* The first whose file's name starts with `name`, or NULL. */
const char *pc_find_library(const struct pc_list *paths, const char *name);

struct pc_command_libcrypto {
    /* As in OPENSSL_VERSION_NUMBER, or 0 if the command is not linked with a shared libcrypto. */
    unsigned long version;
    /* The folder of its openssl.cnf. Where the version is 0, this is that of our own libcrypto. */
    const char *folder;
};

struct pc_command_libcrypto pc_find_libcrypto(const char *command);
