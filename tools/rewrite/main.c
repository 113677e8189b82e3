/* privcall rewrite: its command line and its report. */
#include "common/commands.h"
#include "common/json.h"
#include "common/list.h"
#include "common/options.h"
#include "common/replace.h"
#include "rewrite/files.h"
#include "rewrite/segments.h"

#include <privcall/privcall.h>

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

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

struct options {
    const char *input;
    const char *output;
    bool json;
};

static struct options read_options(int argc, char **argv)
{
    struct options options = {0};
    struct pc_list files = {0};
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"-o", .value = &options.output, .only_once = true},
                    {"--output", .value = &options.output, .only_once = true},
                    {"--json", .flag = &options.json}},
        .operands = &files,
    };

    pc_read_command_line(&line, argc, argv);
    if (files.count != 1)
        errx(PC_EXIT_USAGE, "name one file to rewrite; see `privcall rewrite --help`");
    if (options.output == NULL || options.output[0] == '\0')
        errx(PC_EXIT_USAGE, "name the file to write, with -o OUT");
    options.input = files.items[0];
    free(files.items);
    return options;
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

    program_invocation_short_name = "privcall rewrite";
    struct options options = read_options(argc, argv);
    struct pc_input input = pc_read_input(options.input);
    char *output = pc_resolve_output(options.output, &input);
    if (pc_object_open_file(&object, input.bytes, input.size) != 0)
        errx(PC_EXIT_FAILED, "%s: %s", options.input, privcall_error());
    pc_elf_copy_open(&copy, options.input, &object);
    pc_rewrite_segments(&object, &copy, &report);

    /* The copy belongs to whoever made it, and must not run with that user's rights. */
    struct pc_new_file file = {copy.bytes, copy.size, .mode = input.status.st_mode & ACCESSPERMS};
    if (report.left == 0 && !pc_replace_file(output, &file))
        err(PC_EXIT_FAILED, "cannot write %s", output);
    (options.json ? print_json : print_text)(&report);
    pc_flush_output("report", PC_EXIT_FAILED);
    if (report.left > 0)
        warnx("%s was not written, since it would not be safe", options.output);
    else if (input.status.st_mode & (S_ISUID | S_ISGID))
        warnx("%s lacks the input's set-user-ID or set-group-ID bit", options.output);

    int status = report.left == 0 ? PC_EXIT_OK : PC_EXIT_FAILED;
    pc_rewrite_report_free(&report);
    pc_elf_copy_close(&copy);
    pc_object_close(&object);
    free(output);
    free(input.bytes);
    return status;
}
