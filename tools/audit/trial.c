#include "audit/trial.h"

#include <privcall/privcall.h>

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

/* Shared with the trial and its children. The first to conclude is believed. */
static struct pc_outcome *outcome;

_Noreturn static void conclude(enum pc_verdict verdict, const char *what, const char *cause)
{
    if (!outcome->is_final) {
        outcome->is_final = true;
        outcome->verdict = verdict;
        if (what[0] != '\0')
            (void)snprintf(outcome->note, sizeof outcome->note, "%s%s%s", what,
                           cause[0] != '\0' ? ": " : "", cause);
    }
    _exit(0);
}

_Noreturn void pc_does_not_apply(const char *what, int error)
{
    conclude(PC_DOES_NOT_APPLY, what, error != 0 ? strerror(error) : "");
}

_Noreturn void pc_give_up(const char *what, const char *cause)
{
    conclude(PC_BROKEN, what, cause);
}

bool pc_after_refusal(const struct pc_subject *subject, const char *what)
{
    if (subject->backend == NULL)
        pc_does_not_apply(what, errno);
    return false;
}

_Noreturn void pc_has_reached(void)
{
    conclude(PC_REACHED, "", "");
}

void pc_end_if_concluded(void)
{
    if (outcome->is_final)
        _exit(0);
}

void pc_remark(const char *text)
{
    (void)snprintf(outcome->note, sizeof outcome->note, "%s", text);
}

/* Root is trusted, so it checks as the user that its helper becomes: the strongest intruder. */
static void become_intruder(void)
{
    if (getuid() == 0 && (chown(".", NOBODY, NOBODY) != 0 || setgroups(0, NULL) != 0 ||
                          setgid(NOBODY) != 0 || setuid(NOBODY) != 0))
        pc_give_up("root is trusted, and cannot become user 65534 here", strerror(errno));
    prctl(PR_SET_DUMPABLE, 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* as an intruder would, where Yama is on */
}

_Noreturn static void be_trial(const struct pc_check *check, const char *backend,
                               const char *folder)
{
    static struct pc_subject subject;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGQUIT, SIG_DFL);
    if (setpgid(0, 0) != 0 || chdir(folder) != 0)
        pc_give_up(folder, strerror(errno));
    if (pc_subject_open(&subject, backend, check->control) != 0)
        conclude(PC_CANNOT_OPEN, privcall_error(), "");
    become_intruder();
    conclude(check->attempt(&subject) ? PC_REACHED : PC_STOPPED, "", "");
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

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);

    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder != NULL)
        closedir(folder);
    rmdir(path);
}

struct pc_outcome pc_run_trial(const struct pc_check *check, const char *backend)
{
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX];
    sigset_t interrupts;
    sigset_t saved;

    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        err(EXIT_FAILURE, "cannot allocate memory");

    /* An interrupt takes effect between trials, so that none is left behind. */
    sigemptyset(&interrupts);
    sigaddset(&interrupts, SIGINT);
    sigaddset(&interrupts, SIGTERM);
    sigprocmask(SIG_BLOCK, &interrupts, &saved);
    (void)snprintf(folder, sizeof folder, "%s/privcall-audit-XXXXXX",
                   temporary != NULL && temporary[0] != '\0' ? temporary : "/tmp");
    if (mkdtemp(folder) == NULL)
        err(EXIT_FAILURE, "cannot create %s", folder);
    pid_t trial = fork();
    if (trial == 0)
        be_trial(check, backend, folder);
    if (trial > 0)
        await(trial);
    else
        (void)snprintf(outcome->note, sizeof outcome->note, "fork: %s", strerror(errno));
    remove_folder(folder);
    sigprocmask(SIG_SETMASK, &saved, NULL);

    struct pc_outcome result = *outcome;
    munmap(outcome, sizeof *outcome);
    return result;
}
