/*
 * usage: process-fail-one list PROGRAM...
 *        process-fail-one TASK:NAME:COUNT PROGRAM...
 *
 * Traces a program with all its threads and offspring, numbered as they appear. Lists the system
 * calls and allocations between its marks, or makes one of them fail with ENOMEM. strace cannot
 * do this: it would fail that call in every task. Counts leave out what is not between the marks,
 * since the dynamic loader makes other calls on each system.
 */
#include "backends/process/failures/marks.h"
#include "cpu/cpu.h"

#include <elf.h>
#include <err.h>
#include <seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#define MAX_TASKS    64
#define MAX_NUMBER   512
#define SECONDS      60
#define SYSCALL_TRAP (SIGTRAP | 0x80)

struct task {
    pid_t id;
    bool is_failing;
    long wanted_end; /* of a failing brk, whose caller expects to find it in the register again */
    unsigned counts[MAX_NUMBER];
};

static struct task tasks[MAX_TASKS];
static int task_count, live_count;
static const char *victim; /* NULL to list */
static bool is_between_marks, has_struck, wants_to_be_alone;

static struct task *task_of(pid_t id)
{
    for (int i = 0; i < task_count; i++)
        if (tasks[i].id == id)
            return &tasks[i];
    if (task_count == MAX_TASKS)
        errx(2, "too many tasks");
    live_count++;
    tasks[task_count].id = id;
    return &tasks[task_count++];
}

static bool is_victim(struct task *task, int number)
{
    char *name = number == SYS_mark ? strdup("malloc")
                                    : seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
    char call[64];

    (void)snprintf(call, sizeof call, "%d:%s:%u", (int)(task - tasks), name != NULL ? name : "?",
                   ++task->counts[number]);
    free(name);
    bool is_chosen = victim != NULL && strcmp(call, victim) == 0;
    if (is_chosen || victim == NULL)
        dprintf(STDOUT_FILENO, "call: %s\n", call);
    return is_chosen;
}

#ifdef __x86_64__
#define SET(id, name, value)                                                                       \
    ptrace(PTRACE_POKEUSER, id, offsetof(struct user_regs_struct, name), value)
#define SET_NUMBER(id, value)   SET(id, orig_rax, (long)(value))
#define SET_ARGUMENT(id, value) SET(id, rdi, (long)(value))
#define SET_RESULT(id, value)   SET(id, rax, (long)(value))
#else
#define SET(id, set, type, value)                                                                  \
    ptrace(PTRACE_SETREGSET, id, set, &(struct iovec){&(type){value}, sizeof(type)})
#define SET_NUMBER(id, value)   SET(id, NT_ARM_SYSTEM_CALL, int, value)
#define SET_ARGUMENT(id, value) SET(id, NT_PRSTATUS, long, value)
#define SET_RESULT(id, value)   SET_ARGUMENT(id, value)
#endif

/* brk fails by giving the old end, as it does when asked for 0. Any other call is left out. */
static void begin_failure(struct task *task, uint64_t number, uint64_t first_argument)
{
    task->is_failing = true;
    task->wanted_end = number == SYS_brk ? (long)first_argument : -1;
    if (number == SYS_brk)
        SET_ARGUMENT(task->id, 0);
    else
        SET_NUMBER(task->id, -1);
}

static void end_failure(struct task *task)
{
    task->is_failing = false;
    if (task->wanted_end < 0)
        SET_RESULT(task->id, -ENOMEM);
    else if (PC_CPU_IS_X86) /* on Arm, the result has taken that register */
        SET_ARGUMENT(task->id, task->wanted_end);
}

static void enter_call(struct task *task, uint64_t number, const uint64_t *arguments)
{
    /* This is how the helper asks whether a page is mapped, and ENOMEM is the answer no. */
    if (number == SYS_madvise && arguments[2] == MADV_NORMAL)
        return;
    if (number == SYS_mark && arguments[0] != MARK_ALLOCATION) {
        is_between_marks = arguments[0] == MARK_START;
        wants_to_be_alone = arguments[0] == MARK_ALONE;
    } else if (is_between_marks && number < MAX_NUMBER && is_victim(task, (int)number)) {
        has_struck = true;
        begin_failure(task, number, arguments[0]);
    }
}

static void watch_call(struct task *task)
{
    struct __ptrace_syscall_info call;

    if (ptrace(PTRACE_GET_SYSCALL_INFO, task->id, sizeof call, &call) < 0)
        return; /* killed meanwhile */
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY)
        enter_call(task, call.entry.nr, call.entry.args);
    else if (task->is_failing)
        end_failure(task);
}

/* Gives the signal to pass on. */
static int handle_stop(struct task *task, int status)
{
    int event = status >> 16;
    unsigned long child;

    if (WSTOPSIG(status) == SYSCALL_TRAP)
        watch_call(task);
    else if (event == 0)
        return WSTOPSIG(status) == SIGSTOP ? 0 : WSTOPSIG(status);
    else if (event != PTRACE_EVENT_EXEC && ptrace(PTRACE_GETEVENTMSG, task->id, 0, &child) == 0)
        task_of((pid_t)child);
    return 0;
}

static pid_t start(char **command)
{
    pid_t child = fork();

    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execv(command[0], command);
        err(2, "%s", command[0]);
    }
    if (child < 0 || waitpid(child, NULL, 0) != child ||
        ptrace(PTRACE_SETOPTIONS, child, 0,
               PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) != 0)
        err(2, "cannot trace %s", command[0]);
    ptrace(PTRACE_SYSCALL, task_of(child)->id, 0, 0);
    return child;
}

static void interrupt(__attribute__((unused)) int number)
{
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: process-fail-one list|TASK:NAME:COUNT PROGRAM...");
    victim = strcmp(argv[1], "list") == 0 ? NULL : argv[1];
    pid_t program = start(argv + 2);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    alarm(SECONDS);
    for (;;) {
        int status;
        pid_t id = waitpid(-1, &status, __WALL);
        if (id < 0)
            errx(1, wants_to_be_alone ? "a process was left behind" : "the program hangs");
        struct task *task = task_of(id);
        if (WIFSTOPPED(status)) {
            long signal = handle_stop(task, status);
            bool is_watched = id == program || !has_struck || task->is_failing;
            if (id != program || !wants_to_be_alone)
                ptrace(is_watched ? PTRACE_SYSCALL : PTRACE_CONT, id, 0, signal);
        } else if (id == program) {
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        } else {
            live_count--;
        }
        if (wants_to_be_alone && live_count == 1) {
            wants_to_be_alone = false;
            ptrace(PTRACE_CONT, program, 0, 0);
        }
    }
}
