/* privcall rewrite: its command line, its two files and its report. */
#include "common/json.h"
#include "common/options.h"
#include "common/replace.h"
#include "rewrite/elf_copy.h"

#include <privcall/privcall.h>

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: privcall rewrite [--json] FILE -o OUT\n"
    "\n"
    "Copies an x86-64 program or shared library without the unsafe WRPKRU and XRSTOR\n"
    "byte sequences that `privcall scan` finds in it. A real instruction gets its\n"
    "check, and bytes that only look like one get another encoding.\n"
    "\n"
    "FILE is never changed. OUT is written only if nothing is left, and has FILE's\n"
    "permissions without set-user-ID and set-group-ID. Strip a file before you\n"
    "rewrite it: strip would remove the new code.\n"
    "\n"
    "Options:\n"
    "  -o, --output OUT  the file to write, or to replace in one step\n"
    "  --json            report as one JSON object\n"
    "  -h, --help        print this text\n"
    "\n"
    "Exit status:\n"
    "  0  OUT was written, and has no unsafe sequence\n"
    "  1  a sequence cannot be rewritten safely, or a file cannot be used\n"
    "  2  the command line is wrong, or OUT is FILE\n"
    "\n"
    "Example:\n"
    "  privcall rewrite /usr/lib/x86_64-linux-gnu/libc.so.6 -o libc.so.6\n"
    "  privcall scan libc.so.6\n";

struct input {
    unsigned char *bytes;
    size_t size;
    struct stat status;
};

static struct input read_input(const char *path)
{
    struct input input = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    if (fd < 0 || fstat(fd, &input.status) != 0)
        err(PC_EXIT_FAILED, "cannot read %s", path);
    if (!S_ISREG(input.status.st_mode))
        errx(PC_EXIT_FAILED, "%s: not a regular file", path);
    size_t size = (size_t)input.status.st_size;
    if (size > PC_ELF_COPY_MAX_SIZE)
        errx(PC_EXIT_FAILED, "%s: larger than 2 GiB", path);

    input.bytes = pc_allocate_zeros(size, 1);
    while (input.size < size) {
        ssize_t got = read(fd, input.bytes + input.size, size - input.size);
        if (got < 0)
            err(PC_EXIT_FAILED, "cannot read %s", path);
        if (got == 0)
            errx(PC_EXIT_FAILED, "%s: it is shorter than its size says", path);
        input.size += (size_t)got;
    }
    close(fd);
    return input;
}

/* The path to replace, which the caller frees. It is not the input, under any name. */
static char *resolve_output(const char *path, const struct input *input)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;

    if (!exists && errno != ENOENT)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    if (exists && status.st_dev == input->status.st_dev && status.st_ino == input->status.st_ino)
        errx(PC_EXIT_USAGE, "%s is the input, which is never changed; name another file", path);
    if (exists ? !S_ISREG(status.st_mode) : lstat(path, &status) == 0)
        errx(PC_EXIT_FAILED, "%s exists, and is not a regular file", path);
    char *resolved = exists ? realpath(path, NULL) : strdup(path);
    if (resolved == NULL)
        err(PC_EXIT_FAILED, "cannot write %s", path);
    return resolved;
}

static void print_text(const struct pc_rewrite_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        const struct pc_rewrite_finding *finding = &report->findings[i];

        printf("0x%" PRIx64 " %s %s: %s\n", finding->address, pc_stray_name(finding->kind),
               pc_outcome_is_left(finding->outcome) ? "left" : "rewritten",
               pc_outcome_text(finding->outcome));
    }
    printf("%zu found, %zu rewritten, %zu left\n", report->count, report->count - report->left,
           report->left);
}

static void print_json(const struct pc_rewrite_report *report)
{
    struct pc_json json = {.file = stdout};

    pc_json_begin_object(&json, NULL);
    pc_json_integer(&json, "found", (int64_t)report->count);
    pc_json_integer(&json, "rewritten", (int64_t)(report->count - report->left));
    pc_json_integer(&json, "left", (int64_t)report->left);
    pc_json_begin_array(&json, "occurrences");
    for (size_t i = 0; i < report->count; i++) {
        const struct pc_rewrite_finding *finding = &report->findings[i];

        pc_json_begin_object(&json, NULL);
        pc_json_integer(&json, "address", (int64_t)finding->address);
        pc_json_string(&json, "kind", pc_stray_name(finding->kind));
        pc_json_bool(&json, "rewritten", !pc_outcome_is_left(finding->outcome));
        pc_json_string(&json, "case", pc_outcome_name(finding->outcome));
        pc_json_end_object(&json);
    }
    pc_json_end_array(&json);
    pc_json_end_object(&json);
}

int main(int argc, char **argv)
{
    struct pc_rewrite_report report = {0};
    struct pc_object object;
    struct pc_elf_copy copy;
    static struct pc_list files;
    const char *output = NULL;
    bool json = false;
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"-o", .value = &output, .only_once = true},
                    {"--output", .value = &output, .only_once = true},
                    {"--json", .flag = &json}},
        .operands = &files,
    };

    program_invocation_short_name = "privcall rewrite";
    pc_read_command_line(&line, argc, argv);
    if (files.count != 1)
        errx(PC_EXIT_USAGE, "name one file to rewrite; see `privcall rewrite --help`");
    if (output == NULL || output[0] == '\0')
        errx(PC_EXIT_USAGE, "name the file to write, with -o OUT");

    const char *path = files.items[0];
    struct input input = read_input(path);
    char *resolved = resolve_output(output, &input);
    if (pc_object_open_file(&object, input.bytes, input.size) != 0)
        errx(PC_EXIT_FAILED, "%s: %s", path, privcall_error());
    pc_elf_copy_open(&copy, path, &object);
    pc_rewrite_segments(&object, &copy, &report);

    /* The copy belongs to whoever made it, and must not run with that user's rights. */
    struct pc_new_file file = {copy.bytes, copy.size, .mode = input.status.st_mode & ACCESSPERMS};
    if (report.left == 0 && !pc_replace_file(resolved, &file))
        err(PC_EXIT_FAILED, "cannot write %s", resolved);
    (json ? print_json : print_text)(&report);
    pc_flush_output("report", PC_EXIT_FAILED);
    if (report.left > 0)
        warnx("%s was not written, since it would not be safe", output);
    else if (input.status.st_mode & (S_ISUID | S_ISGID))
        warnx("%s lacks the input's set-user-ID or set-group-ID bit", output);

    int status = report.left == 0 ? PC_EXIT_OK : PC_EXIT_FAILED;
    pc_rewrite_report_free(&report);
    pc_elf_copy_close(&copy);
    pc_object_close(&object);
    free(resolved);
    free(input.bytes);
    return status;
}
