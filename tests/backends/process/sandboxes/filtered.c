/*
 * usage: process-filtered [OPTION...] [-- PROGRAM...]
 *
 * Installs a seccomp filter as systemd would, and runs PROGRAM. Without one, a child goes through
 * the whole life of two vaults under that filter. It makes no call of its own that the library does
 * not make too. Its parent, which has no filter, prints how it went and what the helper was like.
 *
 *   -a CALLS   allows only these calls, given with spaces between them
 *   -d CALLS   forbids these
 *   -e ERRNO   gives this errno for a forbidden call, where the default is to kill
 *   -w         does as MemoryDenyWriteExecute=
 *   -s         pretends that the machine has swap
 *   -k         makes the child a subreaper, whose helpers get a keeper
 *   -l         locks the child's future memory
 *   -c         keeps the child's capabilities from lasting over an exec, as if a file gave them
 *   -t         also lets a call time out, which takes two seconds
 */
#include "probe.h"

#include "backends/process/pretend_swap.h"
#include "support/harness.h"
#include "support/proc.h"
#include "support/vaults/probe_values.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SET_MDWE     65 /* of prctl, from Linux 6.3 on */
#define ERROR_SIZE   512
#define OWN_PAGES    ((2U << 20) + 1) /* an input of this size is not on the vault's heap */
#define STREAM_CALLS 100              /* enough to ask for a spinning thread */

static struct privcall_vault *vault;
static char *shared_error;
static int to_parent[2], to_child[2];
static bool times_out;

void fail_requirement(const char *condition, const char *file, int line)
{
    (void)snprintf(shared_error, ERROR_SIZE, "%s:%d: %s: %s", file, line, condition,
                   privcall_error());
    _exit(2);
}

static void install(uint32_t for_listed, uint32_t for_others, char *names)
{
    scmp_filter_ctx filter = seccomp_init(for_others);

    /* As with systemd, a name that this CPU or this libseccomp lacks is passed over. */
    for (const char *name; (name = strsep(&names, " ")) != NULL;)
        (void)seccomp_rule_add(filter, for_listed, seccomp_syscall_resolve_name(name), 0);
    require(seccomp_load(filter) == 0);
}

static void deny_write_execute(void)
{
    const uint64_t both = PROT_WRITE | PROT_EXEC;
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    (void)prctl(SET_MDWE, 1L, 0L, 0L, 0L);
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mmap), 1,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, both, both)) == 0);
    require(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
                             SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)) == 0);
    require(seccomp_load(filter) == 0);
}

static void pass_files(void)
{
    int from[2], to[2];
    char copy[8];

    require(pipe2(from, 0) == 0 && pipe2(to, 0) == 0);
    require(write(from[1], "secret", 6) == 6 && close(from[1]) == 0);
    require(probe_copy_file(vault, NULL, from[0], to[1]) == 0);
    require(read(to[0], copy, sizeof copy) == 6 && memcmp(copy, "secret", 6) == 0);
}

static void *call_often(void *unused)
{
    int64_t value;

    for (int i = 0; i < STREAM_CALLS; i++)
        require(probe_get(vault, &value) == 0 && value == 7);
    return unused;
}

static void call_from_a_child(void)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        call_often(NULL);
        pass_files();
        privcall_close(vault);
        _exit(0);
    }
    require(waitpid(child, &status, 0) == child && status == 0);
}

static void show_helper(void)
{
    int64_t pid;

    require(probe_system_call(vault, &pid, SYS_getpid, 0, 0, 0, 0, 0) == 0);
    require(write(to_parent[1], &pid, sizeof pid) == sizeof pid && read(to_child[0], &pid, 1) == 1);
}

static void live(uint32_t flags)
{
    static char large[OWN_PAGES];
    const struct privcall_options options = {
        .size = sizeof options, .flags = flags, .timeout_ms = times_out ? 2000 : 0};
    pthread_t thread;

    if (privcall_open(&vault, &probe_image, &options) != 0) {
        (void)snprintf(shared_error, ERROR_SIZE, "%s", privcall_error());
        _exit(1);
    }
    require(probe_setup_set(vault, NULL, 7) == 0 && privcall_lock(vault) == 0);
    if (flags == PRIVCALL_RESTART)
        show_helper();
    require(probe_checksum(vault, &(int64_t){0}, large, sizeof large) == 0);
    pass_files();
    call_from_a_child();
    require(probe_crash(vault, NULL, BY_SEGV, 0) == -EOWNERDEAD);
    if (times_out && flags == PRIVCALL_RESTART)
        require(probe_spin(vault, NULL) == -ETIMEDOUT);
    /* Where clone3 gives any errno but ENOSYS, glibc starts no thread. */
    bool has_thread = pthread_create(&thread, NULL, call_often, NULL) == 0;
    call_often(NULL);
    require(!has_thread || pthread_join(thread, NULL) == 0);
    privcall_close(vault);
}

static void describe(pid_t helper)
{
    static const char *const fields[] = {"Uid",        "Gid",   "CapPrm",
                                         "NoNewPrivs", "VmLck", "Seccomp_filters"};
    int memory = open(proc_path(helper, "mem"), O_RDONLY);

    for (size_t i = 0; i < COUNT(fields); i++)
        printf("%s: %s\n", fields[i], status_of(helper, fields[i]));
    printf("memory: %s\n", memory < 0 ? "closed" : "open");
}

static void watch(pid_t child)
{
    int64_t helper;
    int status;

    close(to_parent[1]);
    if (read(to_parent[0], &helper, sizeof helper) == sizeof helper) {
        describe((pid_t)helper);
        require(write(to_child[1], "", 1) == 1);
    }
    require(waitpid(child, &status, 0) == child);
    printf("end: %s\n", WIFSIGNALED(status)        ? sigabbrev_np(WTERMSIG(status))
                        : WEXITSTATUS(status) == 0 ? "lived"
                        : WEXITSTATUS(status) == 1 ? "refused"
                                                   : "failed");
    printf("error: %s\n", shared_error);
}

static void confine(int argc, char **argv)
{
    uint32_t action = SCMP_ACT_KILL_PROCESS;
    char *allowed = NULL, *denied = NULL;

    for (int option; (option = getopt(argc, argv, "+a:d:e:wsklct")) != -1;) {
        if (option == 'a')
            allowed = optarg;
        else if (option == 'd')
            denied = optarg;
        else if (option == 'e')
            action = SCMP_ACT_ERRNO(strtol(optarg, NULL, 10));
        else if (option == 'w')
            deny_write_execute();
        else if (option == 's')
            pretend_swap();
        else if (option == 'k')
            require(prctl(PR_SET_CHILD_SUBREAPER, 1L) == 0);
        else if (option == 'l')
            require(mlockall(MCL_FUTURE | MCL_ONFAULT) == 0);
        else if (option == 'c')
            require(prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L) == 0);
        else
            require(times_out = option == 't');
    }
    if (denied != NULL)
        install(action, SCMP_ACT_ALLOW, denied);
    if (allowed != NULL)
        install(SCMP_ACT_ALLOW, action, allowed);
}

int main(int argc, char **argv)
{
    shared_error =
        mmap(NULL, ERROR_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i < argc - 1; i++) {
        if (strcmp(argv[i], "--") == 0) {
            confine(argc, argv);
            execvp(argv[i + 1], argv + i + 1);
            err(2, "%s", argv[i + 1]);
        }
    }
    require(pipe(to_parent) == 0 && pipe(to_child) == 0);
    pid_t child = fork();
    if (child == 0) {
        confine(argc, argv);
        live(PRIVCALL_RESTART);
        live(PRIVCALL_STATELESS);
        _exit(0);
    }
    watch(child);
    return 0;
}
