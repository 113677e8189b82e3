/* Reads and writes Make's rules, with its ways of escaping a name. */
#include "build/depfile.h"

#include "build/scratch.h"
#include "common/commands.h"
#include "common/memory.h"
#include "common/strings.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Ninja drops `x/..` from a path, which names another file if x is a symbolic link. */
static const char *without_parent_steps(const char *path)
{
    char *folder = strstr(path, "/../") ? realpath(pc_folder_of(path), NULL) : NULL;

    if (folder)
        path = pc_format("%s/%s", folder, basename(path));
    free(folder);
    return path;
}

void pc_add_input(struct pc_list *inputs, const char *path)
{
    if (access(path, F_OK) != 0 || pc_starts_with(path, pc_scratch_path("")))
        return;
    path = without_parent_steps(path);
    if (!pc_list_has(inputs, path))
        pc_list_add(inputs, path);
}

/* Takes one name from `text`, and the blank after it. */
static const char *take_name(const char **text)
{
    char *name = pc_resize(NULL, strcspn(*text, "\n") + 1, 1);
    char *end = name;
    const char *at = *text;

    while (*at && !strchr(" \t\n", *at)) {
        size_t slashes = strspn(at, "\\");

        if (slashes && (at[slashes] == ' ' || at[slashes] == '\t')) {
            end = mempcpy(end, at, slashes / 2);
            at += slashes;
            if (slashes % 2 == 0)
                break;
        } else if (pc_starts_with(at, "\\#") || pc_starts_with(at, "\\:") ||
                   pc_starts_with(at, "$$")) {
            at++;
        }
        *end++ = *at++;
    }
    *end = '\0';
    *text = at + (*at != '\0');
    return name;
}

void pc_add_compiler_inputs(struct pc_list *inputs, const char *depfile)
{
    if (access(depfile, F_OK) != 0)
        return;
    /* The target and the marks that continue a line name no file, and so drop out. */
    for (const char *text = pc_read_file(depfile).data; *text;)
        pc_add_input(inputs, take_name(&text));
}

/* Linkers write one name a line. lld escapes it, and GNU ld does not. */
void pc_add_linker_inputs(struct pc_list *inputs, const char *depfile)
{
    struct pc_list lines = {0};

    if (access(depfile, F_OK) == 0)
        pc_list_add_split(&lines, pc_read_file(depfile).data, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + strspn(lines.items[i], " ");
        int length = (int)strlen(line) - (pc_ends_with(line, " \\") ? 2 : 0);
        const char *name = pc_format("%.*s", length, line);

        if (lines.items[i][0] == ' ')
            pc_add_input(inputs, access(name, F_OK) == 0 ? name : take_name(&name));
    }
}

static void print_name(FILE *out, const char *path)
{
    if (strpbrk(path, "\n\t;|") || pc_ends_with(path, "\\"))
        errx(PC_EXIT_FAILED,
             "--depfile cannot name %s, since Make cannot read a name with a line break, a tab, "
             "; or |; rename it",
             path);
    for (const char *at = path; *at; at++) {
        if (*at == '$') {
            fputc('$', out);
        } else if (strchr(" #:", *at)) {
            for (const char *before = at; before > path && before[-1] == '\\'; before--)
                fputc('\\', out);
            fputc('\\', out);
        }
        fputc(*at, out);
    }
}

struct pc_contents pc_depfile_text(const char *target, const struct pc_list *inputs)
{
    const char *path = pc_scratch_path("depfile");
    FILE *out = pc_create_file(path);

    print_name(out, target);
    fputc(':', out);
    for (size_t i = 0; i < inputs->count; i++) {
        fputs(" \\\n  ", out);
        print_name(out, inputs->items[i]);
    }
    fputc('\n', out);
    /* With a rule of its own, a file that has gone causes a rebuild and not an error. */
    for (size_t i = 0; i < inputs->count; i++) {
        if (strchr(inputs->items[i], '='))
            continue; /* Make would read an assignment. */
        print_name(out, inputs->items[i]);
        fputs(":\n", out);
    }
    pc_finish_file(out, path);
    return pc_read_file(path);
}
