/*
 * usage: process-whole-life [swap]
 *
 * A vault's whole life, for fail_one.c to make each system call and allocation fail in. A step that
 * fails is tried once more. Prints each error, and what the helper and the program hold afterwards.
 */
#include "failing.h"

#include "backends/process/failures/marks.h"
#include "backends/process/pretend_swap.h"
#include "support/harness.h"
#include "support/pattern.h"
#include "support/proc.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define VALUE      7
#define FILE_SIZE  5000
#define SMALL_SIZE 100
#define LARGE_SIZE (2U << 20) /* streams, and gets pages of its own in the vault */

static struct privcall_vault *vault;
static unsigned char sent[LARGE_SIZE + FILE_SIZE], received[sizeof sent];
static int input, output;

void fail_requirement(const char *condition, const char *file, int line)
{
    dprintf(STDERR_FILENO, "%s:%d: not so: %s (%s)\n", file, line, condition, privcall_error());
    _exit(1);
}

/* Without stdio's streams, which allocate, and which a child would copy. */
static int noted(int err)
{
    char line[512];

    if (err < 0) {
        int size = snprintf(line, sizeof line, "error: %s\n", privcall_error());
        require(write(STDOUT_FILENO, line, size) == size);
    }
    return err;
}

static int open_vault(void)
{
    const struct privcall_options options = {.size = sizeof options, .flags = PRIVCALL_RESTART};
    int err = privcall_open(&vault, &failing_image, &options);

    require((err == 0) == (vault != NULL));
    return err;
}

static int set_up(void)
{
    return failing_set(vault, NULL, VALUE);
}

static int lock(void)
{
    return privcall_lock(vault);
}

static int call_with(size_t size)
{
    size_t room = sizeof received;
    int64_t result = -1;

    require(lseek(input, 0, SEEK_SET) == 0 && lseek(output, 0, SEEK_SET) == 0);
    memset(received, 0, size + FILE_SIZE);
    int err = failing_join(vault, &result, sent, size, input, received, &room, output);
    if (err != 0) {
        require(result == 0 && room == 0);
        return err;
    }
    require(result == VALUE && room == size + FILE_SIZE && memcmp(received, sent, FILE_SIZE) == 0);
    require(memcmp(received + FILE_SIZE, sent, size) == 0);
    require(lseek(output, 0, SEEK_CUR) == FILE_SIZE);
    return 0;
}

static int call(void)
{
    return call_with(SMALL_SIZE);
}

static int call_large(void)
{
    return call_with(LARGE_SIZE);
}

/* Gives 1 if fork failed, or the child did, which has then said why. */
static int fork_and_call(void)
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        int err = noted(call());
        privcall_close(vault);
        _exit(err == 0 ? PASSED : PASSED + 1);
    }
    require(child < 0 || (waitpid(child, &status, 0) == child && WIFEXITED(status)));
    require(child < 0 || WEXITSTATUS(status) == PASSED || WEXITSTATUS(status) == PASSED + 1);
    return WEXITSTATUS(status) == PASSED ? 0 : 1;
}

static bool works(int (*step)(void))
{
    for (int tries = 0; tries < 2; tries++)
        if (noted(step()) == 0)
            return true;
    return false;
}

static void move_to(int cpu)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    mark(MARK_STOP);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
    mark(MARK_START);
}

/* A call from another core starts a second lane. */
static bool live(void)
{
    cpu_set_t cpus;
    int home = sched_getcpu();
    int away = home;

    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        away = cpu != home && CPU_ISSET(cpu, &cpus) ? cpu : away;
    move_to(home);
    if (!works(open_vault) || !works(set_up) || !works(call_large) || !works(lock))
        return false;
    move_to(away);
    if (!works(call))
        return false;
    move_to(home);
    return works(fork_and_call) && works(call);
}

static int64_t ask(int (*stub)(struct privcall_vault *, int64_t *))
{
    int64_t result;

    require(stub(vault, &result) == 0);
    return result;
}

static void describe_helper(void)
{
    static const char *const fields[] = {"Uid", "Gid", "Groups", "CapPrm", "NoNewPrivs", "Seccomp"};
    pid_t helper = (pid_t)ask(failing_process_id);

    for (size_t i = 0; i < COUNT(fields); i++)
        printf("helper %s: %s\n", fields[i], status_of(helper, fields[i]));
    printf("helper descriptors: %ld\n", ask(failing_descriptors));
    printf("helper blocks: %ld\n", ask(failing_blocks));
    printf("helper KiB: %ld\n", strtol(status_of(helper, "VmSize"), NULL, 10));
}

static void describe_program(void)
{
    long size = strtol(status_of(getpid(), "VmSize"), NULL, 10);

    printf("program descriptors: %zu\n", count_entries("/proc/self/fd"));
    printf("program KiB: %ld\n", size - strtol(status_of(getpid(), "VmStk"), NULL, 10));
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "swap") == 0)
        pretend_swap();
    write_pattern(sent, 0, sizeof sent);
    input = memfd_create("input", 0);
    output = memfd_create("output", 0);
    require(output >= 0 && write(input, sent, FILE_SIZE) == FILE_SIZE);

    bool has_lived = live();
    mark(MARK_STOP);
    printf("lived: %d\n", has_lived);
    if (has_lived && strcmp(privcall_backend(vault), "process") == 0)
        describe_helper();
    mark(MARK_START);
    privcall_close(vault);
    mark(MARK_STOP);
    mark(MARK_ALONE);
    describe_program();
    return 0;
}
