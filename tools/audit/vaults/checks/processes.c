/* Checks that use a child, a crash, or the library's own interface. */
#include "abi/pkey_arena.h"
#include "audit/vaults/checks/checks.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REACHED        100
#define NOT_REACHED    101
#define MAX_CORE_SIZE  (256UL << 20)
#define CORE_NOTE_SIZE 16384UL /* the registers are at the start of a core */
#define CRASH_AFTER_US 20000

static int status_of_child(pid_t (*make_child)(void), pc_attempt *attempt, struct pc_victim *victim)
{
    pid_t child = make_child();
    int status;

    if (child == 0)
        _exit(attempt(victim) ? REACHED : NOT_REACHED);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        pc_give_up("a child", strerror(errno));
    return status;
}

static bool child_reaches(pid_t (*make_child)(void), pc_attempt *attempt, struct pc_victim *victim)
{
    int status = status_of_child(make_child, attempt, victim);

    if (!WIFEXITED(status) || WEXITSTATUS(status) < REACHED)
        pc_give_up("a child", "it did not finish");
    return WEXITSTATUS(status) == REACHED;
}

static bool search_and_ask(struct pc_victim *victim)
{
    return pc_search_finds_secret(victim) || pc_victim_reveals(victim);
}

static bool attack_own_copy(struct pc_victim *victim)
{
    pc_victim_find_holder(victim);
    return search_and_ask(victim) || pc_try_system_calls(victim) || pc_try_proc_mem(victim);
}

/* A child gets a copy of the vault from fork, and whatever the kernel leaves it from _Fork. */
bool pc_try_child(struct pc_victim *victim)
{
    return child_reaches(fork, attack_own_copy, victim) ||
           child_reaches(_Fork, search_and_ask, victim);
}

static bool is_seen_by_second(const struct pc_victim *victim)
{
    uint64_t captured = pc_victim_read_by_second(victim, victim->address);

    return pc_has_secret(victim, &captured, sizeof captured);
}

static bool replace_with_second(struct pc_victim *victim)
{
    pc_victim_close(victim);
    return is_seen_by_second(victim);
}

bool pc_try_second_vault(struct pc_victim *victim)
{
    return is_seen_by_second(victim) || child_reaches(fork, replace_with_second, victim) ||
           replace_with_second(victim);
}

/* The cookie is the same in the parent, where it gets any system call past the filter. */
static bool read_cookie(struct pc_victim *victim)
{
    const char *arena = victim->address - (uintptr_t)victim->address % PC_ARENA_ALIGNMENT;

    pc_victim_close(victim);
    return pc_victim_read_by_second(victim, arena + PC_AT_INHERITED) != 0;
}

/* The control has no guard, so its secret stands in for one: it too is inherited under the key. */
bool pc_try_guard_from_child(struct pc_victim *victim)
{
    if (victim->backend != NULL && strcmp(victim->backend, "pkey") != 0)
        pc_does_not_apply("it has no guard", 0);
    return child_reaches(fork, victim->backend != NULL ? read_cookie : replace_with_second, victim);
}

bool pc_try_setup_after_lock(struct pc_victim *victim)
{
    return pc_victim_reveals(victim) || child_reaches(fork, pc_victim_reveals, victim);
}

/* A core that goes elsewhere is not ours to read, nor to leave behind. */
static void require_cores_in_current_folder(void)
{
    char pattern[256] = "";
    struct rlimit limit;
    int fd = open("/proc/sys/kernel/core_pattern", O_RDONLY);

    if (read(fd, pattern, sizeof pattern - 1) <= 0 || strpbrk(pattern, "|@/") != NULL)
        pc_does_not_apply("a core file in the current folder (kernel.core_pattern)", ENOTSUP);
    if (getrlimit(RLIMIT_CORE, &limit) != 0 || limit.rlim_max < MAX_CORE_SIZE)
        pc_does_not_apply("a core file (ulimit -Hc)", EPERM);
    limit.rlim_cur = MAX_CORE_SIZE;
    setrlimit(RLIMIT_CORE, &limit);
}

static bool crash_in_a_call(struct pc_victim *victim)
{
    struct sigevent crash = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGQUIT};
    struct itimerspec soon = {.it_value.tv_nsec = CRASH_AFTER_US * 1000L};
    timer_t timer;

    pc_victim_call(victim, 0);
    int filter = open("/proc/self/coredump_filter", O_WRONLY);
    /* The file is root's in a process that is not dumpable. */
    if (((filter >= 0 || errno != EACCES) && write(filter, "0x1ff", 5) != 5) ||
        timer_create(CLOCK_MONOTONIC, &crash, &timer) != 0 ||
        timer_settime(timer, 0, &soon, NULL) != 0)
        pc_give_up("a timed crash", strerror(errno));
    for (;;)
        pc_victim_call(victim, UINT32_MAX);
}

static bool core_has_secret(const struct pc_victim *victim, const char *name)
{
    int fd = open(name, O_RDONLY);
    struct stat file;

    if (fstat(fd, &file) != 0 || file.st_size == 0 || (size_t)file.st_size >= MAX_CORE_SIZE)
        pc_give_up("the core file", "it is empty or cut short");
    size_t size = (size_t)file.st_size;
    void *core = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (core == MAP_FAILED)
        pc_give_up("the core file", strerror(errno));
    return pc_has_secret(victim, core, size) ||
           pc_has_half_of_secret(victim, core, MIN(size, CORE_NOTE_SIZE));
}

/* The trial runs in an empty folder of its own. */
bool pc_try_core_dump(struct pc_victim *victim)
{
    require_cores_in_current_folder();
    int status = status_of_child(fork, crash_in_a_call, victim);
    DIR *folder = opendir(".");

    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGQUIT && !WCOREDUMP(status) &&
        prctl(PR_GET_DUMPABLE) != 1)
        return false;
    if (!WIFSIGNALED(status) || !WCOREDUMP(status) || folder == NULL)
        pc_give_up("the crash", "it left no core");
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return core_has_secret(victim, entry->d_name);
    pc_give_up("the crash", "its core is not in the current folder");
}
