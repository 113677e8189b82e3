/* Starts a trial's process, collects its verdict, and cleans up after it. */
#include "audit/trial.h"

#include "common/files.h"
#include "common/memory.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the trial and its children. */
static struct pc_trial_outcome *outcome;

const char *pc_verdict_name(enum pc_verdict verdict)
{
    static const char *const names[] = {
        [PC_BROKEN] = "error",       [PC_STOPPED] = "stopped",   [PC_REACHED] = "open",
        [PC_DOES_NOT_APPLY] = "n/a", [PC_CANNOT_OPEN] = "error",
    };

    return names[verdict];
}

void pc_set_note(const char *note)
{
    (void)snprintf(outcome->note, sizeof outcome->note, "%s", note);
}

_Noreturn void pc_conclude(enum pc_verdict verdict, const char *note)
{
    if (!outcome->is_final) {
        outcome->is_final = true;
        outcome->verdict = verdict;
        if (note != NULL)
            pc_set_note(note);
    }
    _exit(0);
}

_Noreturn static void conclude_with_cause(enum pc_verdict verdict, const char *what,
                                          const char *cause)
{
    char note[sizeof outcome->note];

    (void)snprintf(note, sizeof note, "%s%s%s", what, cause[0] != '\0' ? ": " : "", cause);
    pc_conclude(verdict, note);
}

_Noreturn void pc_does_not_apply(const char *what, int error)
{
    conclude_with_cause(PC_DOES_NOT_APPLY, what, error != 0 ? strerror(error) : "");
}

_Noreturn void pc_give_up(const char *what, const char *cause)
{
    conclude_with_cause(PC_BROKEN, what, cause);
}

void pc_end_if_concluded(void)
{
    if (outcome->is_final)
        _exit(0);
}

/* The checks rely on signals, whatever mask and actions the audit was started with. */
static void prepare_process(const char *folder)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGQUIT, SIG_DFL);
    if (setpgid(0, 0) != 0)
        pc_give_up("a process group", strerror(errno));
    if (folder != NULL && chdir(folder) != 0)
        pc_give_up(folder, strerror(errno));
}

/* Waits for the trial, then ends whatever it has left running in its process group. */
static void await(pid_t trial)
{
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, trial, 0), .events = POLLIN};
    int status = 0;

    if (ended.fd < 0)
        err(EXIT_FAILURE, "cannot watch a check's process");
    bool is_in_time = poll(&ended, 1, PC_TRIAL_TIMEOUT_S * 1000) == 1;
    kill(-trial, SIGKILL);
    waitpid(trial, &status, 0);
    close(ended.fd);
    if (!outcome->is_final)
        (void)snprintf(outcome->note, sizeof outcome->note, "the check's process: %s",
                       is_in_time ? strsignal(WTERMSIG(status)) : "it timed out");
}

struct pc_trial_outcome pc_run_trial(bool (*attempt)(const void *context), const void *context,
                                     bool needs_folder)
{
    char folder[PATH_MAX];
    sigset_t interrupts;
    sigset_t saved;

    outcome = pc_map(sizeof *outcome, MAP_SHARED);

    /* An interrupt takes effect between trials, so that none is left behind. */
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, &saved);
    (void)snprintf(folder, sizeof folder, "%s/privcall-audit-XXXXXX", pc_temporary_folder());
    if (needs_folder && mkdtemp(folder) == NULL)
        err(EXIT_FAILURE, "cannot create %s", folder);
    pid_t trial = fork();
    if (trial == 0) {
        prepare_process(needs_folder ? folder : NULL);
        pc_conclude(attempt(context) ? PC_REACHED : PC_STOPPED, NULL);
    }
    if (trial > 0)
        await(trial);
    else
        (void)snprintf(outcome->note, sizeof outcome->note, "fork: %s", strerror(errno));
    if (needs_folder)
        pc_remove_folder(folder);
    sigprocmask(SIG_SETMASK, &saved, NULL);

    struct pc_trial_outcome result = *outcome;
    munmap(outcome, sizeof *outcome);
    return result;
}
