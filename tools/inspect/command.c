/* privcall inspect: what built vaults hold. */
#include "common/options.h"
#include "inspect/findings.h"

#include <err.h>
#include <stdio.h>

static const char help[] =
    "usage: privcall inspect [--json] FILE...\n"
    "\n"
    "Shows each vault in FILE: its format version, routines and flavours, and the\n"
    "static libraries that each flavour was linked with. FILE is an object, a\n"
    "program, or a shared or static library, stripped or not. Nothing in it is run.\n"
    "\n"
    "A vault has its own copy of each library, which no update reaches. So each is\n"
    "compared with this machine's, and DIFFERS marks a vault to build again after a\n"
    "security update.\n"
    "\n"
    "Options:\n"
    "  --json      Print one JSON object.\n"
    "  -h, --help  Print this help.\n"
    "\n"
    "Exit status:\n"
    "  0  Every FILE holds a vault.\n"
    "  1  A FILE cannot be read, or holds no vault, or a damaged or newer one.\n"
    "  2  The command line is wrong.\n"
    "\n"
    "Example:\n"
    "  privcall inspect out/passwords.o ./app\n";

int pc_command_inspect(int argc, char **argv)
{
    static struct pc_inspection inspection;
    static struct pc_list files;
    bool json = false;
    const struct pc_command_line line = {
        .help = help, .options = {{"--json", .flag = &json}}, .operands = &files};

    pc_read_command_line(&line, argc, argv);
    if (files.count == 0)
        pc_stop_usage("name a file, as in `privcall inspect out/passwords.o`");

    for (size_t i = 0; i < files.count; i++)
        pc_inspect_file(&inspection, files.items[i]);
    (json ? pc_print_inspection_json : pc_print_inspection)(&inspection);
    fflush(stdout);
    for (size_t i = 0; i < inspection.errors.count; i++)
        warnx("%s", pc_printable(inspection.errors.items[i]));
    return inspection.errors.count ? PC_EXIT_FAILED : PC_EXIT_OK;
}
