/*
 * A program with no TLS in it passes, since it may be a shell or a wrapper, or load libssl later.
 * What such a program goes on to do is for `privcall status` to find.
 */
#include "run/protectable.h"

#include "base/elf.h"
#include "common/commands.h"
#include "common/files.h"
#include "common/other_tls.h"
#include "common/strings.h"
#include "cpu/cpu.h"
#include "run/libcrypto.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define FIRST_WITH_PROVIDERS 0x30000000UL
#define MAX_INTERPRETERS     5 /* as in Linux */
#define NODE_OPTION          "--openssl-shared-config"

static _Noreturn void refuse(const char *program, const char *cause)
{
    errx(PC_EXIT_FAILED, "cannot protect the session keys of %s: %s", program, cause);
}

static void check_privileges(const char *program)
{
    struct stat status;

    if (stat(program, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0)
        refuse(program, "it is set-user-id or set-group-id, and such a program ignores or drops "
                        "OPENSSL_CONF; change user before `privcall run`");
    if (getuid() != 0 && getxattr(program, "security.capability", NULL, 0) > 0)
        refuse(program, "it has file capabilities, so OpenSSL ignores OPENSSL_CONF; give it "
                        "ambient capabilities instead");
}

/* The command on a script's first line, or else NULL. This sees through `#!/usr/bin/env NAME`. */
static const char *find_interpreter(struct pc_contents file)
{
    struct pc_list words = {0};

    if (!pc_starts_with(file.data, "#!"))
        return NULL;
    pc_list_add_split(&words, pc_format("%.*s", (int)strcspn(file.data, "\n") - 2, file.data + 2),
                      " \t");
    if (words.count == 2 && pc_ends_with(words.items[0], "/env"))
        return words.items[1];
    return words.count != 0 ? words.items[0] : NULL;
}

static void check_loader(const char *program, struct pc_contents file)
{
    struct pc_elf elf;

    if (pc_elf_open(&elf, file.data, file.size, PC_CPU_ELF_MACHINE) != 0)
        refuse(program, "it is no program for " PC_CPU_NAME ", so it cannot load the provider");
    for (size_t i = 0; i < elf.header.e_phnum; i++)
        if (pc_elf_segment(&elf, i).p_type == PT_INTERP)
            return;
    refuse(program, "it is linked statically, so it cannot load the provider");
}

static void check_for_other_tls(const char *program, const char *path, struct pc_contents file)
{
    if (pc_has_other_tls(path, file.data, file.size))
        refuse(program, pc_format("%s, and only a shared libssl of OpenSSL 3 or later can be "
                                  "protected; use a build that is linked to one",
                                  path == program ? "it has its own TLS built in"
                                                  : pc_format("its TLS comes with %s", path)));
}

/* Node.js reads the section that `nodejs_conf` names, unless an option says otherwise. */
static bool ignores_our_section(char *const *command, struct pc_contents file,
                                const struct pc_list *libraries)
{
    const char *options = getenv("NODE_OPTIONS");
    bool is_node = pc_find_library(libraries, "libnode.so") != NULL ||
                   memmem(file.data, file.size, NODE_OPTION, strlen(NODE_OPTION)) != NULL;

    return is_node && (options == NULL || !pc_is_among(NODE_OPTION, options)) &&
           (command == NULL || command[1] == NULL || strcmp(command[1], NODE_OPTION) != 0);
}

/* `command` is NULL if the program is a script's interpreter. */
static void check_libraries(char *const *command, char *program, struct pc_contents file)
{
    struct pc_list libraries = pc_list_libraries(program);

    if (pc_find_library(&libraries, "libssl.so") == NULL) {
        check_for_other_tls(program, program, file);
        for (size_t i = 0; i < libraries.count; i++) {
            struct pc_contents library = pc_read_file(libraries.items[i]);
            check_for_other_tls(program, libraries.items[i], library);
            free(library.data);
        }
    } else if (pc_find_libcrypto(program).version < FIRST_WITH_PROVIDERS) {
        refuse(program, "its libssl is not that of OpenSSL 3.0 or later, so it has no providers");
    } else if (ignores_our_section(command, file, &libraries)) {
        refuse(program, "Node.js ignores our settings; add " NODE_OPTION " to NODE_OPTIONS");
    }
}

void pc_require_protectable(char *const *command)
{
    const char *name = command[0];
    char program[PATH_MAX];

    /* If a program is missing, execvp() says so. */
    for (int depth = 0; depth <= MAX_INTERPRETERS && pc_find_executable(name, program); depth++) {
        check_privileges(program);
        if (access(program, R_OK) != 0)
            return;
        struct pc_contents file = pc_read_file(program);
        if (pc_starts_with(file.data, ELFMAG)) {
            check_loader(program, file);
            check_libraries(depth == 0 ? command : NULL, program, file);
        }
        name = find_interpreter(file);
        free(file.data);
        if (name == NULL)
            return;
    }
}
