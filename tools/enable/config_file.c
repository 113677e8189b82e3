/* Adds our lines to openssl.cnf and takes them out, and leaves each other byte alone. */
#include "enable/config_file.h"

#include "base/macros.h"
#include "common/commands.h"
#include "common/files.h"
#include "common/replace.h"
#include "common/strings.h"

#include <err.h>
#include <errno.h>
#include <linux/limits.h>
#include <openssl/x509.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/*
 * A name with its section before it does not end the current section, so a line that somebody
 * appends later goes where it would have gone. To OpenSSL 1.0 this form is an unused variable.
 */
#define INCLUDE PC_OUR_SECTION "::.include = "

enum line {
    FIRST_NOTE,
    FIRST,
    ADDED_LINE_END,
    LAST_NOTE,
    LAST
};

static const char *const lines[] = {
    [FIRST_NOTE] = "# From `privcall enable`. Put your own lines below the next one.",
    [FIRST] = INCLUDE PC_FIRST_FILE,
    [ADDED_LINE_END] = "# `privcall enable` ended the line above.",
    [LAST_NOTE] =
        "# From `privcall enable`. It turns on the providers default and privcall-service.",
    [LAST] = INCLUDE PC_LAST_FILE,
};

const char *pc_config_default_path(void)
{
    return pc_format("%s/openssl.cnf", X509_get_default_cert_area());
}

const char *pc_config_read(const char *path)
{
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        errx(PC_EXIT_FAILED, "%s is not a regular file", path);
    struct pc_contents contents = pc_read_file(path);
    if (strlen(contents.data) != contents.size)
        errx(PC_EXIT_FAILED, "%s has a NUL byte, which OpenSSL misreads; save it as UTF-8", path);
    return contents.data;
}

/* They hold the file's ACL and its SELinux label. */
static bool copy_attributes(const char *from, const char *to)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t names_size = listxattr(from, names, sizeof names);

    /* The new file may have got one from its folder. */
    removexattr(to, "system.posix_acl_access");
    for (const char *name = names; name - names < names_size; name += strlen(name) + 1) {
        ssize_t size = getxattr(from, name, value, sizeof value);

        /* These two are of the old contents. */
        if (!pc_is_among(name, "security.ima security.evm") &&
            (size < 0 || setxattr(to, name, value, (size_t)size, 0) != 0))
            return false;
    }
    return names_size >= 0 || errno == ENOTSUP;
}

void pc_config_write(const char *path, const char *text)
{
    struct stat old;

    if (stat(path, &old) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", path);
    const struct pc_new_file file = {text, strlen(text), old.st_mode & ALLPERMS, .owner = &old};
    const char *temporary = pc_write_beside(path, &file);
    if (temporary != NULL && copy_attributes(path, temporary) && rename(temporary, path) == 0)
        return;
    warn("cannot replace %s", path);
    if (temporary != NULL)
        unlink(temporary);
    exit(PC_EXIT_FAILED);
}

static int size_of_mark(const char *text)
{
    return pc_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

const char *pc_config_add_lines(const char *text, bool has_first)
{
    const char *end = strstr(text, "\r\n") != NULL ? "\r\n" : "\n";
    const char *body = text + size_of_mark(text);
    const char *before = "";
    const char *after = pc_format("%s%s%s%s", lines[LAST_NOTE], end, lines[LAST], end);

    if (has_first)
        before = pc_format("%s%s%s%s", lines[FIRST_NOTE], end, lines[FIRST], end);
    if (*body != '\0' && !pc_ends_with(body, "\n"))
        after = pc_format("\n%s%s%s", lines[ADDED_LINE_END], end, after);
    return pc_format("%.*s%s%s%s", size_of_mark(text), text, before, body, after);
}

/* Gives -1 for a line that is not ours. An editor may have indented it, or changed its end. */
static int identify(const char *line)
{
    line += strspn(line, " \t");
    for (size_t i = 0; i < PC_COUNT(lines); i++) {
        if (!pc_starts_with(line, lines[i]))
            continue;
        const char *rest = line + strlen(lines[i]);
        rest += strspn(rest, " \t\r");
        if (*rest == '\n' || *rest == '\0')
            return (int)i;
    }
    return -1;
}

const char *pc_config_remove_lines(const char *text)
{
    char *kept = pc_format("%s", text);
    size_t size = (size_t)size_of_mark(text);
    bool ends_with_our_line_end = false;

    for (const char *line = text + size, *next; *line != '\0'; line = next) {
        int which = identify(line);

        next = strchrnul(line, '\n');
        next += *next == '\n';
        if (which < 0) {
            memcpy(kept + size, line, (size_t)(next - line));
            size += (size_t)(next - line);
        }
        ends_with_our_line_end = which == ADDED_LINE_END || (ends_with_our_line_end && which >= 0);
    }
    if (ends_with_our_line_end && size > 0 && kept[size - 1] == '\n')
        size--;
    kept[size] = '\0';
    return kept;
}
