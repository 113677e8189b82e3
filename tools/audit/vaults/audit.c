/* Runs each check against an unprotected control, and then against a vault on each back end. */
#include "audit/audits.h"
#include "audit/vaults/report.h"
#include "backends/open.h"
#include "common/commands.h"
#include "common/progress.h"

#include <err.h>
#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

struct trial {
    const struct pc_check *check;
    const char *backend; /* NULL for the control */
};

/* Root is trusted, so it attacks as the user that its helper becomes: the strongest intruder. */
static void become_intruder(void)
{
    if (getuid() == 0 && (chown(".", NOBODY, NOBODY) != 0 || setgroups(0, NULL) != 0 ||
                          setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
        pc_give_up("root is trusted, and cannot become user 65534 here", strerror(errno));
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* as an intruder would, where Yama is on */
}

static bool open_and_attack(const void *context)
{
    static struct pc_victim victim;
    const struct trial *trial = context;

    if (trial->check->attempt == NULL)
        pc_does_not_apply("it aims at x86-64, and this is " PC_CPU_NAME, 0);
    if (pc_victim_open(&victim, trial->backend, trial->check->control) != 0)
        pc_conclude(PC_CANNOT_OPEN, privcall_error());
    become_intruder();
    return trial->check->attempt(&victim);
}

static struct pc_trial_outcome run_check(const struct pc_check *check, const char *backend)
{
    return pc_run_trial(open_and_attack, &(struct trial){check, backend}, true);
}

static void run_controls(struct pc_audit *audit)
{
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        pc_progress(i + 1, PC_CHECK_COUNT, "the unprotected control");
        audit->controls[i] = run_check(&pc_checks[i], NULL);
        if (audit->controls[i].verdict == PC_STOPPED)
            audit->controls[i] = (struct pc_trial_outcome){
                .verdict = PC_BROKEN, .note = "it missed an unprotected secret"};
    }
}

static struct pc_trial_outcome run_on_backend(const struct pc_check *check, const char *backend)
{
    struct pc_trial_outcome outcome = run_check(check, backend);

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
_Noreturn static void run_checks_and_exit(const struct pc_audit *audit, struct pc_column *column)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    alarm(PC_TRIAL_TIMEOUT_S);
    if (pc_victim_try_backend(column->backend) != 0) {
        column->opening.verdict = PC_CANNOT_OPEN;
        (void)snprintf(column->opening.note, sizeof column->opening.note, "%s", privcall_error());
        _exit(0);
    }
    alarm(0);
    madvise((void *)audit, sizeof *audit, MADV_DONTFORK); /* out of a stray store's reach */

    /* A check proves something only where it beats the control. */
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        pc_progress(i + 1, PC_CHECK_COUNT, column->backend);
        column->outcomes[i] =
            audit->controls[i].verdict == PC_REACHED
                ? run_on_backend(&pc_checks[i], column->backend)
                : (struct pc_trial_outcome){.verdict = audit->controls[i].verdict};
    }
    column->opening.verdict = PC_STOPPED;
    _exit(0);
}

/* False if the back end does not run here. */
static bool audit_backend(const struct pc_audit *audit, struct pc_column *column)
{
    pid_t child = fork();
    int status;

    if (child == 0)
        run_checks_and_exit(audit, column);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(PC_EXIT_FAILED, "cannot run a process for %s", column->backend);
    if (column->opening.verdict == PC_BROKEN)
        (void)snprintf(column->opening.note, sizeof column->opening.note, "its process: %s",
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it did not finish");
    return column->opening.verdict == PC_STOPPED;
}

static bool passes(const struct pc_column *column, bool may_have_gaps)
{
    for (size_t i = 0; i < PC_CHECK_COUNT; i++) {
        const struct pc_trial_outcome *outcome = &column->outcomes[i];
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

bool pc_audit_vaults(bool json)
{
    struct pc_audit *audit = pc_map(sizeof *audit, MAP_SHARED);

    bool is_clean = run_audit(audit);
    pc_progress_erase();
    (json ? pc_print_audit_json : pc_print_audit)(audit);
    return is_clean;
}
