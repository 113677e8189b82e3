/* Runs child processes, and cleans up at exit or on a signal. */
#include "build/scratch.h"

#include "common/commands.h"
#include "common/files.h"
#include "common/memory.h"
#include "common/strings.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char *folder;
static struct pc_list files_to_remove;
static sigset_t awaited_signals;
static sigset_t original_mask;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void clean_up(void)
{
    while (files_to_remove.count > 0)
        remove(files_to_remove.items[--files_to_remove.count]);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void block_signals(void)
{
    static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action;

    sigemptyset(&awaited_signals);
    for (size_t i = 0; i < PC_COUNT(stop_signals); i++)
        if (sigaction(stop_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&awaited_signals, stop_signals[i]);
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&awaited_signals, SIGCHLD);

    /* With these two blocked, the write fails instead, and the build can still clean up. */
    sigset_t held = awaited_signals;
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &held, &original_mask);
}

void pc_scratch_open(void)
{
    const char *parent = pc_temporary_folder();

    block_signals();

    char *absolute = realpath(parent, NULL);
    folder = absolute ? mkdtemp(pc_format("%s/privcall-XXXXXX", absolute)) : NULL;
    if (!folder)
        errx(PC_EXIT_FAILED, "cannot make a temporary folder in %s: %s; set TMPDIR to another",
             parent, strerror(errno));
    free(absolute);
    atexit(clean_up);
    /* The compiler's temporary files go in this folder too, and its orphans become our children. */
    setenv("TMPDIR", folder, 1);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

const char *pc_scratch_path(const char *name)
{
    return pc_format("%s/%s", folder, name);
}

void pc_remove_at_exit(const char *path)
{
    pc_list_add(&files_to_remove, path);
}

/* The child leads a process group, so that one signal reaches the compiler's every stage. */
static pid_t start(const struct pc_list *command, const char *log_path)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t child;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_path, O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

    int error = posix_spawnp(&child, command->items[0], &files, &attributes,
                             (char *const *)command->items, environ);
    if (error)
        errx(PC_EXIT_FAILED,
             "cannot run the compiler `%s`: %s; install gcc or clang, or set CC (CXX for C++)",
             command->items[0], strerror(error));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return child;
}

static _Noreturn void end_by_signal(int signal_number, pid_t child)
{
    kill(-child, SIGKILL);
    while (waitpid(-child, NULL, 0) > 0)
        continue;
    clean_up();
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &awaited_signals, NULL);
    _exit(128 + signal_number);
}

bool pc_run(const struct pc_list *command, const char **log)
{
    const char *log_path = pc_scratch_path("log");
    pid_t child = start(command, log_path);
    int status = -1;

    while (waitpid(child, &status, WNOHANG) == 0) {
        int signal_number = sigwaitinfo(&awaited_signals, NULL);

        if (signal_number > 0 && signal_number != SIGCHLD)
            end_by_signal(signal_number, child);
    }
    *log = pc_read_file(log_path).data;
    if (WIFSIGNALED(status))
        *log = pc_format("%s%s: %s\n", *log, command->items[0], strsignal(WTERMSIG(status)));
    return status == 0;
}
