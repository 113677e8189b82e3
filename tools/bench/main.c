/* `privcall bench`: reads the command line, measures each part, and prints the report. */
#include "common/options.h"
#include "common/progress.h"
#include "cpu/cpu.h"
#include "machine.h"
#include "results.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_ROUNDS 32
#define MAX_ROUNDS     10000

static const char usage[] =
    "usage: privcall bench [OPTION...]\n"
    "\n"
    "Measures calls into a vault beside their baselines, in the same run. A missed\n"
    "target is not a failure.\n"
    "\n"
    "Options:\n"
    "  --rounds N           From 1 to 10000. The default, 32, takes under a minute.\n"
    "  --only PART,...      Measure only these of one-core, two-cores, busy, paper,\n"
    "                       regions, switches, gate, fork, open and idle. switches\n"
    "                       is a switch, a system call and the shadow stack on each\n"
    "                       back end of regions. gate is a call on pkey, and fork a\n"
    "                       fork there, where the CPU has protection keys.\n"
    "  --pace dense|sparse  Measure only calls in a stream, or only calls with gaps.\n"
    "  --size 0|64|4096|65536|1048576\n"
    "                       Measure only calls that carry this many bytes.\n"
    "  --json               Print one JSON object.\n"
    "  -h, --help           Print this help.\n"
    "\n"
    "Environment:\n"
    "  PRIVCALL_BACKEND  The back end to measure. The default is process.\n"
    "\n"
    "Exit status:\n"
    "  0  All that this machine can run was measured.\n"
    "  1  The vault did not open, or a measurement failed.\n"
    "  2  The command line is wrong.\n"
    "\n"
    "Example:\n"
    "  privcall bench --only two-cores --pace dense --size 64\n";

static struct pc_plan plan = {DEFAULT_ROUNDS, ~0U, ~0U, PC_EVERY_SIZE};

_Noreturn static void refuse(const char *option, const char *value)
{
    errx(PC_EXIT_USAGE, "--%s cannot be '%s'; see --help", option, value);
}

/* Gives a bit for each word of the list, by its place in `names`. */
static unsigned parse_names(const char *option, const char *text, const char *const *names,
                            size_t count)
{
    char *list = strdupa(text);
    unsigned chosen = 0;

    for (const char *word; (word = strsep(&list, ",")) != NULL;) {
        size_t i = 0;

        while (i < count && strcmp(word, names[i]) != 0)
            i++;
        if (i == count)
            refuse(option, word);
        chosen |= 1U << i;
    }
    return chosen;
}

static void take_parts(const char *text)
{
    plan.parts = parse_names("only", text, pc_part_names, PC_PART_COUNT);
}

static void take_paces(const char *text)
{
    plan.paces = parse_names("pace", text, pc_pace_names, PC_PACE_COUNT);
}

static void take_rounds(const char *text)
{
    char *end;
    long rounds = strtol(text, &end, 10);

    if (*end != '\0' || rounds < 1 || rounds > MAX_ROUNDS)
        refuse("rounds", text);
    plan.rounds = (unsigned)rounds;
}

static void take_size(const char *text)
{
    char *end;

    plan.size = strtoul(text, &end, 10);
    for (size_t i = 0; i < PC_COUNT(pc_sizes); i++)
        if (end != text && *end == '\0' && plan.size == pc_sizes[i])
            return;
    refuse("size", text);
}

static void measure(struct pc_results *results)
{
    struct privcall_vault *vault = pc_open_measured_vault();

    snprintf(results->backend, sizeof results->backend, "%s", privcall_backend(vault));
    privcall_close(vault);
    pc_prepare_local();

    size_t step_count = (size_t)__builtin_popcount(plan.parts & ((1U << PC_PART_COUNT) - 1));
    size_t step = 0;
    for (enum pc_part part = 0; part < PC_PART_COUNT; part++) {
        if (!(plan.parts & 1U << part))
            continue;
        /* Only between parts, since a terminal that redraws would disturb the times. */
        pc_progress(++step, step_count, pc_part_names[part]);
        if (part == PC_OPEN)
            pc_measure_open(&plan, results);
        else if (part == PC_IDLE)
            pc_measure_idle(results);
        else if (part == PC_REGIONS)
            pc_measure_regions(&plan, results);
        else if (part == PC_SWITCHES)
            pc_measure_switches(&plan, results);
        else if (part == PC_GATE)
            pc_measure_in_child(pc_measure_gate, "the gate", &plan, results);
        else if (part == PC_FORK)
            pc_measure_in_child(pc_measure_forks, "fork", &plan, results);
        else
            pc_measure_calls(&plan, part, results);
    }
    pc_progress_erase();
}

int main(int argc, char **argv)
{
    bool json = false;
    const struct pc_command_line line = {
        .help = usage,
        .options = {{"--rounds", .take = take_rounds},
                    {"--only", .take = take_parts},
                    {"--pace", .take = take_paces},
                    {"--size", .take = take_size},
                    {"--json", .flag = &json}},
    };

    program_invocation_short_name = "privcall bench";
    pc_read_command_line(&line, argc, argv);

    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would defeat waitpid */
    struct pc_results *results = pc_map(sizeof *results, MAP_SHARED);
    uname(&results->system);
    const char *model = pc_read_field("/proc/cpuinfo", "model name"); /* Arm has none */
    results->cpu = strdupa(*model ? model : PC_CPU_NAME);
    getloadavg(&results->load, 1);
    results->has_two_cores = pc_choose_cores();
    if (!results->has_two_cores)
        plan.parts &= ~(1U << PC_TWO_CORES | 1U << PC_BUSY);
    pc_set_cores(0, PC_BOTH_CORES);
    measure(results);
    pc_compare_with_targets(results);

    (json ? pc_report_json : pc_report_text)(&plan, results);
    pc_flush_output("report", PC_EXIT_FAILED);
    return PC_EXIT_OK;
}
