/* What `privcall audit` runs. It is apart from the CLI because the CLI builds its vault. */
#include "audit/regions.h"
#include "audit/report.h"
#include "backends/open.h"
#include "common/commands.h"
#include "common/progress.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: privcall audit [--regions] [--json]\n"
    "       privcall audit --pid PID --key FILE [--passphrase-file FILE] [--json]\n"
    "\n"
    "Puts a random secret in a test vault, and tries each way that a compromised\n"
    "program could reach it, first on an unprotected control. A back end's\n"
    "documented gap shows as open. It counts as a leak only if PRIVCALL_BACKEND\n"
    "names that back end and PRIVCALL_ACCEPT does not accept it.\n"
    "\n"
    "With --regions, it instead tries each way that a bug could reach a closed\n"
    "region, on each back end of regions that this machine can run. Only a way that\n"
    "is not a documented gap counts as a leak.\n"
    "\n"
    "With --pid, it instead searches the memory of a running program and its\n"
    "descendants, over and over for two seconds, for the private parts of a TLS key.\n"
    "\n"
    "Options:\n"
    "  --regions               Audit regions, not vaults.\n"
    "  --pid PID               The process to search.\n"
    "  --key FILE              The key to search for, or a link file for it.\n"
    "  --passphrase-file FILE  Its first line is the key's passphrase, of at most\n"
    "                          1023 bytes. The default is to ask on the terminal.\n"
    "  --json                  Print one JSON object.\n"
    "  -h, --help              Print this help.\n"
    "\n"
    "Environment:\n"
    "  PRIVCALL_BACKEND  The back ends to audit, with commas. The default is all\n"
    "                    that this machine can run.\n"
    "  PRIVCALL_ACCEPT   With code-gaps, a documented gap is no leak.\n"
    "\n"
    "Exit status:\n"
    "  0  Nothing leaked. With --pid: the key is not there.\n"
    "  1  Something leaked, or a check could not run. With --pid: the key is there.\n"
    "  2  The command line or a setting is wrong. With --pid, also: there is no\n"
    "     verdict, as when a process may not be read.\n"
    "\n"
    "Example:\n"
    "  privcall audit\n"
    "  sudo privcall audit --pid \"$(cat /run/nginx.pid)\" --key /etc/nginx/site.key\n";

static void run_controls(struct pc_audit *audit)
{
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        pc_progress(i + 1, PC_CHECK_COUNT, "the unprotected control");
        audit->controls[i] = pc_run_trial(&pc_checks[i], NULL);
        if (audit->controls[i].verdict == PC_STOPPED)
            audit->controls[i] = (struct pc_outcome){.verdict = PC_BROKEN,
                                                     .note = "it missed an unprotected secret"};
    }
}

static struct pc_outcome run_on_backend(const struct pc_check *check, const char *backend)
{
    struct pc_outcome outcome = pc_run_trial(check, backend);

    if (outcome.verdict == PC_REACHED && check->gap_of != NULL &&
        strcmp(check->gap_of, backend) == 0) {
        outcome.is_documented_gap = true;
        (void)snprintf(outcome.note, sizeof outcome.note,
                       "a documented gap; a vault opens on %s only with PRIVCALL_ACCEPT=code-gaps",
                       backend);
    }
    return outcome;
}

/* A guard is costly to install and stays for good, so the trials inherit it from this process. */
_Noreturn static void be_auditor(const struct pc_audit *audit, struct pc_column *column)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    alarm(PC_TRIAL_TIMEOUT_S);
    if (pc_subject_try_backend(column->backend) != 0) {
        column->opening.verdict = PC_CANNOT_OPEN;
        (void)snprintf(column->opening.note, sizeof column->opening.note, "%s", privcall_error());
        _exit(0);
    }
    alarm(0);
    madvise((void *)audit, sizeof *audit, MADV_DONTFORK); /* out of a stray store's reach */

    /* A check proves something only where it beats the control. */
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        pc_progress(i + 1, PC_CHECK_COUNT, column->backend);
        column->outcomes[i] = audit->controls[i].verdict == PC_REACHED
                                  ? run_on_backend(&pc_checks[i], column->backend)
                                  : (struct pc_outcome){.verdict = audit->controls[i].verdict};
    }
    column->opening.verdict = PC_STOPPED;
    _exit(0);
}

/* False if the back end does not run here. */
static bool audit_backend(const struct pc_audit *audit, struct pc_column *column)
{
    pid_t auditor = fork();
    int status;

    if (auditor == 0)
        be_auditor(audit, column);
    if (auditor < 0 || waitpid(auditor, &status, 0) < 0)
        err(PC_EXIT_FAILED, "cannot run a process for %s", column->backend);
    if (column->opening.verdict == PC_BROKEN)
        (void)snprintf(column->opening.note, sizeof column->opening.note, "its process: %s",
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it did not finish");
    return column->opening.verdict == PC_STOPPED;
}

static bool passes(const struct pc_column *column, bool may_have_gaps)
{
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        const struct pc_outcome *outcome = &column->outcomes[i];
        if (outcome->verdict != PC_STOPPED && outcome->verdict != PC_DOES_NOT_APPLY &&
            !(outcome->is_documented_gap && may_have_gaps))
            return false;
    }
    return true;
}

static bool run_audit(struct pc_audit *audit)
{
    struct pc_choices choices;
    uint32_t flags, timeout_ms;
    bool is_clean = true;

    if (pc_settings_read_flags(NULL, &flags) != 0 ||
        pc_settings_read_choices(NULL, "PRIVCALL_BACKEND", "process,ring,pkey", pc_backend_names,
                                 &choices) != 0 ||
        pc_settings_read_timeout(NULL, &timeout_ms) != 0)
        errx(PC_EXIT_USAGE, "%s", privcall_error());
    run_controls(audit);
    for (size_t i = 0; i < choices.count; i++) {
        struct pc_column *column = &audit->columns[audit->column_count++];
        column->backend = choices.names[i];
        if (audit_backend(audit, column))
            is_clean &=
                passes(column, choices.is_default || (flags & PRIVCALL_ACCEPT_CODE_GAPS) != 0);
        else if (!choices.is_default || i == 0 || column->opening.verdict == PC_BROKEN)
            is_clean = false;
    }
    return is_clean;
}

static bool audit_vaults(bool json)
{
    struct pc_audit *audit =
        mmap(NULL, sizeof *audit, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (audit == MAP_FAILED)
        err(PC_EXIT_FAILED, "cannot allocate memory");
    bool is_clean = run_audit(audit);
    pc_progress_erase();
    (json ? pc_print_audit_json : pc_print_audit)(audit);
    return is_clean;
}

/* The search needs libcrypto, so it is a program of its own, beside this one. */
static void hand_over_if_key_search(char **argv)
{
    char **word = argv + 1;
    char *path;

    while (*word != NULL && strncmp(*word, "--pid", 5) != 0 && strncmp(*word, "--key", 5) != 0)
        word++;
    if (*word == NULL)
        return;
    char *self = realpath("/proc/self/exe", NULL);
    if (self != NULL && asprintf(&path, "%s-key", self) >= 0)
        execv(path, argv);
    err(PC_EXIT_USAGE, "--pid needs a privcall that was built with libssl-dev: privcall-audit-key");
}

int main(int argc, char **argv)
{
    bool json = false, is_for_regions = false;

    program_invocation_short_name = "privcall audit";
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(usage, stdout);
            return PC_EXIT_OK;
        }
    }
    hand_over_if_key_search(argv);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0)
            json = true;
        else if (strcmp(argv[i], "--regions") == 0)
            is_for_regions = true;
        else
            errx(PC_EXIT_USAGE, "unexpected argument '%s'; see --help", argv[i]);
    }

    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would defeat waitpid */
    bool is_clean = is_for_regions ? pc_audit_regions(json) : audit_vaults(json);
    if (fflush(stdout) != 0 || ferror(stdout))
        err(PC_EXIT_FAILED, "cannot write the report");
    return is_clean ? PC_EXIT_OK : PC_EXIT_FAILED;
}
