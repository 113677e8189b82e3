/* privcall scan: its command line and its exit status. */
#include "common/options.h"
#include "scan/inputs.h"

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <privcall/privcall.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "usage: privcall scan [--json] [--pid PID]... [PATH]...\n"
    "\n"
    "Finds WRPKRU and XRSTOR, the instructions that can change protection-key\n"
    "rights, at every byte offset of executable code. It prints a line for each:\n"
    "where it lies, and whether the check that makes it safe follows it.\n"
    "\n"
    "A PATH is an x86-64 ELF program, library or object, an archive of them, or a\n"
    "folder. Folders are searched to any depth. Symbolic links and other kinds of\n"
    "file in them are passed over, and counted.\n"
    "\n"
    "Options:\n"
    "  --pid PID   Scan the executable memory of a running process. This takes the\n"
    "              right to trace it.\n"
    "  --json      Print one JSON object.\n"
    "  -h, --help  Print this help.\n"
    "\n"
    "Exit status:\n"
    "  0  Everything was scanned, and nothing is unsafe.\n"
    "  1  Something is unsafe.\n"
    "  2  The command line is wrong.\n"
    "  3  Something could not be scanned, and nothing in the rest is unsafe.\n"
    "\n"
    "Example:\n"
    "  privcall scan ./server /usr/lib/x86_64-linux-gnu\n"
    "  privcall scan --json --pid 1234\n";

static int *pids;
static size_t pid_count;

static void add_pid(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end != '\0' || pid < 1 || pid > INT_MAX)
        errx(PC_EXIT_USAGE, "--pid takes a process's number, not '%s'", text);
    pids = pc_resize(pids, pid_count + 1, sizeof *pids);
    pids[pid_count++] = (int)pid;
}

/* Files are mapped, so a failed read is a SIGBUS. */
static void stop_at_failed_read(int number)
{
    static const char message[] =
        "\nprivcall scan: a file shrank, or its disk failed, while it was being read\n";

    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(PC_EXIT_INCOMPLETE);
}

int main(int argc, char **argv)
{
    static struct pc_list paths;
    struct pc_scan_report report = {.out = stdout, .messages = stderr};
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"--json", .flag = &report.as_json}, {"--pid", .take = add_pid}},
        .operands = &paths,
    };

    program_invocation_short_name = "privcall scan";
    pc_out_of_memory_exit_code = PC_EXIT_INCOMPLETE;
    pc_read_command_line(&line, argc, argv);
    if (paths.count == 0 && pid_count == 0)
        errx(PC_EXIT_USAGE, "name a file, a folder or --pid PID; see 'privcall scan --help'");
    /* JSON is one long line, which progress on the same terminal would write over. */
    report.shows_progress = isatty(STDERR_FILENO) && !(report.as_json && isatty(STDOUT_FILENO));
    if (pc_decoder_load() != 0)
        errx(PC_EXIT_INCOMPLETE, "%s", privcall_error());
    signal(SIGBUS, stop_at_failed_read);

    pc_report_begin(&report);
    for (size_t i = 0; i < pid_count; i++)
        pc_scan_process(&report, pids[i]);
    for (size_t i = 0; i < paths.count; i++)
        pc_scan_path(&report, paths.items[i]);
    pc_report_end(&report);

    pc_flush_output("report", PC_EXIT_INCOMPLETE);
    if (report.unsafe > 0)
        return PC_EXIT_FAILED;
    return report.error_count > 0 ? PC_EXIT_INCOMPLETE : PC_EXIT_OK;
}
