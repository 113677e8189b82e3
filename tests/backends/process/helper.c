#include "backends/process/helper.h"

#include "base/futex.h"

#include <dirent.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAX_LISTED 512

/* Long enough for a process that is on its way out to be gone. */
#define SETTLE_MS 150

static char mark[64];

pid_t helper_pid(void)
{
    pid_t pid = (pid_t)ASK(system_call, SYS_getpid, 0, 0, 0, 0, 0);

    /* Tests signal and trace this process, so it must be no other. */
    require(pid > 1 && pid != getpid());
    assert_string_equal(proc_text(pid, "comm"), "privcall-vault\n");
    return pid;
}

struct pc_channel *own_channel(void)
{
    static struct pc_channel *channel;

    if (channel)
        return channel;
    for (const struct mapping *mapping = mappings_of(getpid()); !channel; mapping++) {
        require(mapping->size);
        if (mapping->access[3] == 's' && mapping->size - sizeof *channel < (size_t)getpagesize())
            channel = (struct pc_channel *)mapping->start;
    }
    return channel;
}

const struct pc_frame *forge(unsigned lane, struct pc_frame request)
{
    struct pc_slot *slot = &own_channel()->slots[lane];

    slot->frame = request;
    slot->state = PC_SLOT_REQUEST;
    pc_futex_wake(&slot->state);
    for (int64_t limit = now_ms() + PATIENCE_MS; slot->state == PC_SLOT_REQUEST; sched_yield())
        require(now_ms() < limit);
    return &slot->frame;
}

static void list_ids(const char *folder, bool (*is_wanted)(pid_t), pid_t ids[MAX_LISTED])
{
    DIR *listing = opendir(folder);
    size_t count = 0;

    require(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        if (id > 0 && (!is_wanted || is_wanted(id)))
            ids[count++] = id;
        require(count < MAX_LISTED);
    }
    ids[count] = 0;
    closedir(listing);
}

const pid_t *threads_of(pid_t pid)
{
    static pid_t threads[MAX_LISTED];

    list_ids(proc_path(pid, "task"), NULL, threads);
    require(threads[0]);
    return threads;
}

void set_limit(int resource, rlim_t limit)
{
    struct rlimit both = {limit, limit};

    require(setrlimit(resource, &both) == 0);
}

/* A limit that nothing enforces: it passes through fork and exec, and anyone can read it. */
void mark_offspring(void)
{
    rlim_t number = 1000000000 + getpid();

    set_limit(RLIMIT_LOCKS, number);
    require(snprintf(mark, sizeof mark, " %lu ", number) > 0);
}

void stop_process(pid_t pid)
{
    require(kill(pid, SIGSTOP) == 0);
    for (const pid_t *thread = threads_of(pid); *thread; thread++)
        assert_eventually(status_of(*thread, "State")[0] == 'T');
}

bool has_ended(pid_t pid)
{
    const char *status = proc_text(pid, "status");

    return !status[0] || (strstr(status, "\nState:\tZ") && strstr(status, "\nThreads:\t1\n"));
}

static bool is_live_offspring(pid_t pid)
{
    return pid != getpid() && strstr(proc_text(pid, "limits"), mark) && !has_ended(pid);
}

const pid_t *offspring(void)
{
    static pid_t found[MAX_LISTED];

    require(mark[0]);
    list_ids("/proc", is_live_offspring, found);
    return found;
}

size_t count_offspring(void)
{
    size_t count = 0;

    for (const pid_t *pid = offspring(); *pid; pid++)
        count++;
    return count;
}

void stay_on_one_core(void)
{
    cpu_set_t one = {0};

    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0);
}

void become_user(void)
{
    require(setgroups(0, NULL) == 0 && setgid(USER_ID) == 0 && setuid(USER_ID) == 0);
    require(prctl(PR_SET_DUMPABLE, 1) == 0);
}

static void assert_no_child(const sigset_t *sigchld)
{
    struct timespec settle = {.tv_nsec = SETTLE_MS * 1000000L};

    assert_errno(EAGAIN, sigtimedwait(sigchld, NULL, &settle));
    assert_errno(ECHILD, waitpid(-1, NULL, WNOHANG));
}

void assert_children_undisturbed(void)
{
    sigset_t sigchld;
    siginfo_t info;
    pid_t child;

    require(sigemptyset(&sigchld) == 0 && sigaddset(&sigchld, SIGCHLD) == 0);
    require(sigprocmask(SIG_BLOCK, &sigchld, NULL) == 0);
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    assert_no_child(&sigchld);

    IN_BACKGROUND (child)
        assert_alive();
    require(sigwaitinfo(&sigchld, &info) == SIGCHLD && info.si_pid == child);
    assert_passed(child);
    assert_no_child(&sigchld);

    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_alive();
    assert_no_child(&sigchld);
    close_vault();
    assert_no_child(&sigchld);

    /* A process that wait() cannot see may be reaped late, but such zombies must not pile up. */
    for (int round = 0; round < 8; round++) {
        open_probe();
        close_vault();
        assert_no_child(&sigchld);
    }
    int zombies = 0;
    while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
        zombies++;
    assert_in_range(zombies, 0, 2);
}
