/* Asks pkg-config what each static library needs. */
#include "build/dependencies.h"

#include "build/scratch.h"
#include "common/strings.h"

#include <string.h>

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

static bool add_libraries_of(struct pc_list *libraries, const char *package)
{
    struct pc_list command = {0};
    const char *output;

    /* Through env, a missing pkg-config is a failure like any other, and stops nothing. */
    pc_list_add_split(&command,
                      "/usr/bin/env pkg-config --silence-errors --static --libs-only-l --", " ");
    pc_list_add(&command, package);
    if (!pc_run(&command, &output))
        return false;
    pc_list_add_split(libraries, output, " \n");
    return true;
}

struct pc_list pc_static_dependencies(const struct pc_list *link_flags)
{
    struct pc_list libraries = {0};

    for (size_t i = 0; i < link_flags->count; i++) {
        const char *name = library_name(link_flags, i);
        struct pc_list found = {0};

        if (name && !add_libraries_of(&found, pc_format("lib%s", name)))
            add_libraries_of(&found, name);
        /* The library itself is on the command line already, perhaps from another folder. */
        for (size_t j = 0; j < found.count; j++)
            if (strcmp(found.items[j], pc_format("-l%s", name)) != 0)
                pc_list_add(&libraries, found.items[j]);
    }
    return libraries;
}
