/* `privcall doctor`: says what this machine can run, and how to get the rest. */
#include "common/options.h"
#include "doctor/results.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <sys/sysinfo.h>

static const char usage[] =
    "usage: privcall doctor [--json]\n"
    "\n"
    "Opens and calls a vault on each back end, builds one in each flavour, and uses\n"
    "a region on each back end of regions. For what does not work, it gives the\n"
    "cause and what to do. It names each gap that needs PRIVCALL_ACCEPT=code-gaps.\n"
    "\n"
    "Options:\n"
    "  --json      Print one JSON object.\n"
    "  -h, --help  Print this help.\n"
    "\n"
    "Exit status:\n"
    "  0  The default back end works, whether or not the others do.\n"
    "  1  It does not.\n"
    "  2  The command line is wrong.\n"
    "\n"
    "Example:\n"
    "  privcall doctor\n";

static void read_memory_settings(struct pc_doctor_results *results)
{
    struct sysinfo machine;
    struct rlimit limit;

    if (sysinfo(&machine) != 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        err(PC_EXIT_FAILED, "cannot read the machine's memory settings");
    results->swap_bytes = (uint64_t)machine.totalswap * machine.mem_unit;
    results->lock_limit_bytes = limit.rlim_cur;
}

int main(int argc, char **argv)
{
    static struct pc_doctor_results results;
    bool json = false;
    const struct pc_command_line line = {
        .help = usage, .options = {{"--json", .flag = &json}}, .only_whole_names = true};

    program_invocation_short_name = "privcall doctor";
    pc_read_command_line(&line, argc, argv);

    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would defeat waitpid */
    pc_try_backends(&results);
    pc_try_flavours(&results);
    read_memory_settings(&results);

    (json ? pc_print_doctor_results_json : pc_print_doctor_results)(&results);
    pc_flush_output("report", PC_EXIT_FAILED);
    return results.backends[0].works ? PC_EXIT_OK : PC_EXIT_FAILED;
}
