/* Asks pkg-config for the flags of a library, for each flavour. */
#include "build/pkg_config.h"

#include "build/compiler.h"
#include "build/scratch.h"
#include "common/commands.h"
#include "common/strings.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gives what it printed, or NULL if it failed. `first_folders` are searched before the user's. */
static const char *ask(const char *first_folders, const char *question, const char *package)
{
    struct pc_list program = pc_command_from("PKG_CONFIG", "pkg-config");
    const char *folders = getenv("PKG_CONFIG_PATH");
    struct pc_list command = {0};
    const char *answer;

    /* Through env, a missing pkg-config is a failure like any other, and stops nothing. */
    pc_list_add_each(&command, "/usr/bin/env",
                     pc_format("PKG_CONFIG_PATH=%s%s", first_folders, folders ? folders : ""),
                     NULL);
    pc_list_add_all(&command, &program);
    pc_list_add_split(&command, question, " ");
    pc_list_add_each(&command, "--static", "--silence-errors", "--", package, NULL);
    return pc_run(&command, &answer) ? answer : NULL;
}

/*
 * pkg-config puts a backslash before a space in a path. A run path is left out, since glibc crashes
 * at the start of a static program that has one.
 */
static void add_flags(struct pc_list *flags, const char *answer)
{
    while (*(answer += strspn(answer, " \n"))) {
        char *flag = pc_format("%s", answer);
        char *end = flag;

        while (*answer && !strchr(" \n", *answer)) {
            answer += answer[0] == '\\' && answer[1];
            *end++ = *answer++;
        }
        *end = '\0';
        if (!pc_starts_with(flag, "-Wl,") || !(strstr(flag, "-rpath") || strstr(flag, ",-R")))
            pc_list_add(flags, flag);
    }
}

/*
 * A library that is only shared in one of the package's folders, or NULL. The linker would pass
 * over it, and take another version from the system, which does not match the package's headers.
 */
static const char *shared_only(const struct pc_list *flags)
{
    for (size_t i = 0; i < flags->count; i++) {
        for (size_t j = 0; pc_starts_with(flags->items[i], "-L") && j < flags->count; j++) {
            if (!pc_starts_with(flags->items[j], "-l"))
                continue;
            const char *stem = pc_format("%s/lib%s", flags->items[i] + 2, flags->items[j] + 2);

            if (access(pc_format("%s.so", stem), F_OK) == 0 &&
                access(pc_format("%s.a", stem), F_OK) != 0)
                return stem;
        }
    }
    return NULL;
}

/* Returns why it failed, or NULL. */
static const char *add_package(struct pc_build_options *options, const char *first_folders,
                               const char *package)
{
    const char *compile_flags = ask(first_folders, "--cflags", package);
    const char *link_flags = ask(first_folders, "--libs", package);
    struct pc_list libraries = {0};

    if (!compile_flags || !link_flags)
        return ask("", "--version", package)
                   ? pc_format(
                         "pkg-config cannot find `%s`, or a package that it requires; install "
                         "it, or add the folder with its .pc file to PKG_CONFIG_PATH",
                         package)
                   : pc_format("cannot run pkg-config to find `%s`; install pkg-config, or set "
                               "PKG_CONFIG",
                               package);
    add_flags(&options->compile_flags, compile_flags);
    add_flags(&libraries, link_flags);
    pc_list_add_all(&options->link_flags, &libraries);

    const char *stem = shared_only(&libraries);
    return stem ? pc_format("`%s` needs %s.a, since a vault is static; install it", package, stem)
                : NULL;
}

static const char *add_packages(const struct pc_build_options *given, const char *first_folders,
                                struct pc_build_options *result)
{
    const char *failure = NULL;

    *result = *given;
    result->compile_flags = result->link_flags = (struct pc_list){0};
    pc_list_add_all(&result->compile_flags, &given->compile_flags);
    pc_list_add_all(&result->link_flags, &given->link_flags);
    for (size_t i = 0; !failure && i < given->packages.count; i++)
        failure = add_package(result, first_folders, given->packages.items[i]);
    return failure;
}

struct pc_build_options pc_with_packages(const struct pc_build_options *given)
{
    struct pc_build_options result;
    const char *failure = add_packages(given, "", &result);

    if (failure)
        errx(PC_EXIT_FAILED, "%s", failure);
    return result;
}

/* Each system keeps 32-bit libraries in a place of its own, which the compiler knows. */
static const char *i386_folders(void)
{
    static const char heading[] = "libraries: =";
    struct pc_list command = {0};
    struct pc_list compiler = pc_compiler_command("-m32 -print-search-dirs");
    struct pc_list libraries = {0};
    const char *folders = "";
    const char *output;

    /* gcc would translate the heading. */
    pc_list_add_each(&command, "/usr/bin/env", "LC_ALL=C", NULL);
    pc_list_add_all(&command, &compiler);
    if (pc_run(&command, &output) && (output = strstr(output, heading)))
        pc_list_add_split(&libraries, output + strlen(heading), ":\n");
    for (size_t i = 0; i < libraries.count; i++)
        folders = pc_format("%s%s/pkgconfig:", folders, libraries.items[i]);
    return folders;
}

const char *pc_with_i386_packages(const struct pc_build_options *given,
                                  struct pc_build_options *result)
{
    const char *folders = given->packages.count > 0 ? i386_folders() : "";
    const char *failure = add_packages(given, folders, result);

    /* Whoever chose a newer library for the vault must not get the system's older one on ring. */
    for (size_t i = 0; !failure && i < given->packages.count; i++) {
        const char *package = given->packages.items[i];
        const char *version = ask("", "--modversion", package);
        const char *on_i386 = ask(folders, "--modversion", package);

        if (!version || !on_i386 || strcmp(version, on_i386) != 0)
            failure = pc_format("pkg-config finds another version of `%s` for i386\n"
                                "  To get it, install the same version for both flavours.",
                                package);
    }
    return failure;
}

/* NAME, if the flag at `index` is -lNAME, -l NAME, -l:libNAME.a or a path to libNAME.a. */
static const char *library_name(const struct pc_list *flags, size_t index)
{
    const char *flag = flags->items[index];

    if (strcmp(flag, "-l") == 0)
        flag = pc_format("-l%s", flags->items[index + 1]);
    if (pc_starts_with(flag, "-l") && flag[2] != ':')
        return flag + 2;

    const char *file = pc_starts_with(flag, "-l:") ? flag + 3 : basename(flag);
    if (!pc_starts_with(file, "lib") || !pc_ends_with(file, ".a"))
        return NULL;
    return pc_format("%.*s", (int)(strlen(file) - strlen("lib.a")), file + strlen("lib"));
}

struct pc_list pc_static_dependencies(const struct pc_list *link_flags)
{
    struct pc_list libraries = {0};

    for (size_t i = 0; i < link_flags->count; i++) {
        const char *name = library_name(link_flags, i);
        const char *answer = name ? ask("", "--libs-only-l", pc_format("lib%s", name)) : NULL;
        struct pc_list found = {0};

        if (name && !answer)
            answer = ask("", "--libs-only-l", name);
        if (answer)
            add_flags(&found, answer);
        /* The library itself is on the command line already, perhaps from another folder. */
        for (size_t j = 0; j < found.count; j++)
            if (strcmp(found.items[j], pc_format("-l%s", name)) != 0)
                pc_list_add(&libraries, found.items[j]);
    }
    return libraries;
}
