/* Asks the dynamic loader which libraries a command's executable is linked to. */
#include "run/libcrypto.h"

#include "common/strings.h"
#include "cpu/cpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/x509.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The path has no symbolic link, since the loader takes $ORIGIN from it. */
static bool resolve_executable(const char *path, char resolved[PATH_MAX])
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 &&
           realpath(path, resolved) != NULL;
}

bool pc_find_executable(const char *command, char resolved[PATH_MAX])
{
    const char *folders = getenv("PATH");

    if (strchr(command, '/') != NULL)
        return resolve_executable(command, resolved);
    for (const char *next = folders != NULL ? folders : "/bin:/usr/bin";; next++) {
        char path[PATH_MAX];
        int size = (int)strcspn(next, ":");
        int length = snprintf(path, sizeof path, "%.*s%s%s", size, next, size ? "/" : "", command);

        if (length < PATH_MAX && resolve_executable(path, resolved))
            return true;
        next += size;
        if (*next == '\0')
            return false;
    }
}

/* Lists the libraries as ldd does, which runs none of the executable's code. Gives 0 on failure. */
static pid_t start_listing(char *executable, int output)
{
    char *arguments[] = {PC_CPU_LOADER, "--list", executable, NULL};
    posix_spawn_file_actions_t actions;
    pid_t child;

    if (posix_spawn_file_actions_init(&actions) != 0)
        return 0;
    if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) != 0 ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) != 0 ||
        posix_spawn(&child, PC_CPU_LOADER, &actions, NULL, arguments, environ) != 0)
        child = 0;
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

/* The lines to look for are like "\tlibcrypto.so.3 => PATH (0xADDRESS)". */
static void add_listed_paths(struct pc_list *paths, FILE *listing)
{
    static const char arrow[] = " => ";
    char line[2 * PATH_MAX];

    while (fgets(line, sizeof line, listing) != NULL) {
        char *path = strstr(line, arrow);
        char *end = path != NULL ? strstr(path, " (0x") : NULL;

        if (end != NULL) {
            *end = '\0';
            pc_list_add(paths, pc_format("%s", path + strlen(arrow)));
        }
    }
}

struct pc_list pc_list_libraries(char *executable)
{
    struct pc_list paths = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return paths;
    pid_t child = start_listing(executable, ends[1]);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    if (listing != NULL) {
        add_listed_paths(&paths, listing);
        fclose(listing);
    } else {
        close(ends[0]);
    }
    if (child != 0)
        waitpid(child, NULL, 0);
    return paths;
}

const char *pc_find_library(const struct pc_list *paths, const char *name)
{
    for (size_t i = 0; i < paths->count; i++)
        if (pc_starts_with(basename(paths->items[i]), name))
            return paths->items[i];
    return NULL;
}

struct pc_command_libcrypto pc_find_libcrypto(const char *command)
{
    char executable[PATH_MAX];
    struct pc_list paths = {0};

    if (pc_find_executable(command, executable))
        paths = pc_list_libraries(executable);
    const char *path = pc_find_library(&paths, "libcrypto.so");
    void *library = path != NULL ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;

    if (library != NULL) {
        unsigned long (*get_version)(void) = dlsym(library, "OpenSSL_version_num");
        const char *(*get_folder)(void) = dlsym(library, "X509_get_default_cert_area");

        if (get_version != NULL && get_folder != NULL)
            return (struct pc_command_libcrypto){get_version(), get_folder()};
    }
    return (struct pc_command_libcrypto){0, X509_get_default_cert_area()};
}
