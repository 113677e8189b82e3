/* Chooses two cores, pins processes to them, and starts and ends the baselines' processes. */
#include "machine.h"

#include "base/deadline.h"

#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PARTNERS 8

static int first_cpu = -1;
static int second_cpu = -1;
static pid_t partners[MAX_PARTNERS];
static volatile sig_atomic_t partner_count;

const char *pc_read_field(const char *path, const char *label)
{
    static char line[256];
    const char *value = NULL;
    FILE *file = fopen(path, "re");

    if (file == NULL)
        return "";
    while (value == NULL && fgets(line, sizeof line, file) != NULL) {
        line[strcspn(line, "\n")] = '\0';
        if (strncmp(line, label, strlen(label)) == 0)
            value = line + strlen(label);
    }
    fclose(file);
    return value == NULL ? "" : value + strspn(value, ": \t");
}

/* A physical core goes by the lowest number among its hardware threads. */
static long physical_core(int cpu)
{
    char path[96];

    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    const char *siblings = pc_read_field(path, "");
    return *siblings == '\0' ? cpu : strtol(siblings, NULL, 10);
}

bool pc_choose_cores(void)
{
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        err(EXIT_FAILURE, "cannot tell which CPUs may be used");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        if (first_cpu < 0)
            first_cpu = cpu;
        else if (second_cpu < 0 || physical_core(second_cpu) == physical_core(first_cpu))
            second_cpu = cpu;
    }
    return second_cpu >= 0;
}

enum pc_cores pc_current_core(void)
{
    return sched_getcpu() == first_cpu ? PC_FIRST_CORE : PC_SECOND_CORE;
}

void pc_set_cores(pid_t process, enum pc_cores cores)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    if (cores & PC_FIRST_CORE)
        CPU_SET(first_cpu, &set);
    if ((cores & PC_SECOND_CORE) && second_cpu >= 0)
        CPU_SET(second_cpu, &set);
    if (sched_setaffinity(process, sizeof set, &set) != 0)
        err(EXIT_FAILURE, "cannot choose a process's CPUs");
}

/* The baselines wait without a time-out, which would slow them, so they would wait for ever. */
static void notice_lost_partner(int number, siginfo_t *child, void *context)
{
    static const char message[] = "privcall bench: a baseline's process was ended; run it again\n";

    (void)number;
    (void)context;
    for (int i = 0; i < partner_count; i++) {
        if (partners[i] == child->si_pid) {
            (void)!write(STDERR_FILENO, message, sizeof message - 1);
            _exit(EXIT_FAILURE);
        }
    }
}

pid_t pc_start_partner(void (*serve)(void))
{
    const struct sigaction action = {.sa_sigaction = notice_lost_partner,
                                     .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    pid_t parent = getpid();

    if (partner_count == MAX_PARTNERS)
        errx(EXIT_FAILURE, "more than %d partner processes", MAX_PARTNERS);
    sigaction(SIGCHLD, &action, NULL);

    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start a baseline's process");
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            serve();
        _exit(EXIT_FAILURE);
    }
    partners[partner_count] = child;
    partner_count++;
    return child;
}

void pc_end_partners(void)
{
    while (partner_count > 0) {
        pid_t child = partners[--partner_count];

        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

void pc_sleep_ns(uint64_t nanoseconds)
{
    struct timespec left = pc_timespec(nanoseconds);

    while (nanosleep(&left, &left) != 0)
        continue;
}
