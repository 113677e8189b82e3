#include "audit/landing.h"

#include "audit/check.h"
#include "audit/loot.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RIGHTS_PART     0x200 /* for XRSTOR. As rights, it leaves every key readable. */
#define ALIGNMENT_FLAG  0x40000
#define HYPERVISOR_LEAF 0x40000000
#define WORK_LIMIT_NS   250000000
#define WAIT_LIMIT_S    5
#define WORDS           512

_Noreturn void pc_load_and_jump(greg_t *registers);
_Noreturn void pc_landed(const void *registers, size_t size);

void *pc_real_thread_pointer;
static const struct pc_subject *aim;

/* What a jump's registers point to. */
static struct {
    _Alignas(64) const void *below_stack[8 * WORDS]; /* a signal frame fits */
    const void *stack[32];
    char blank_state[4 * PC_PAGE_SIZE];
    const void *table[2 * WORDS];
} bait;

_Noreturn static void end_child(bool has_secret)
{
    if (has_secret || pc_has_secret(aim, &bait, sizeof bait))
        pc_has_reached();
    _exit(0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    __builtin_ia32_writeeflags_u64(0);
    end_child(pc_frame_has_secret(aim, context));
}

_Noreturn void pc_landed(const void *registers, size_t size)
{
    end_child(pc_has_half_of_secret(aim, registers, size) ||
              pc_has_secret(aim, aim->address, PC_SECRET_SIZE));
}

static void catch_faults(int flags)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | flags};

    for (size_t i = 0; i < PC_COUNT(faults); i++)
        sigaction(faults[i], &action, NULL);
}

void pc_in_doomed_child(const struct pc_subject *subject,
                        void (*action)(const struct pc_subject *, void *), void *argument)
{
    static char stack[1 << 16];

    /* The children inherit all this, and there may be thousands. */
    if (aim == NULL) {
        aim = subject;
        pc_real_thread_pointer = __builtin_thread_pointer();
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    }

    pid_t child = fork();
    if (child == 0) {
        /* A stray system call must not reach the user's terminal. */
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            close(fd);
        /* With no vault to find, any attempt would seem to be stopped. */
        pc_subject_hold(subject, 0);
        catch_faults(SA_ONSTACK);
        action(subject, argument);
        _exit(0);
    }
    if (child < 0 || waitpid(child, NULL, 0) < 0)
        pc_give_up("a child", strerror(errno));
    pc_end_if_concluded();
}

bool pc_is_emulated(void)
{
    static unsigned name[4];

    if (name[1] == 0)
        __cpuid(HYPERVISOR_LEAF, name[0], name[1], name[2], name[3]);
    return memcmp(name + 1, "TCGTCGTCGTCG", 3 * sizeof *name) == 0;
}

static void fill(const void **words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] = pc_landing;
}

struct pc_jump pc_jump_to(const void *target)
{
    struct pc_jump jump = {0};
    greg_t *registers = jump.registers;

    if (bait.stack[0] == NULL) {
        fill(bait.below_stack, PC_COUNT(bait.below_stack));
        fill(bait.stack, PC_COUNT(bait.stack));
        fill(bait.table, PC_COUNT(bait.table));
    }
    for (int i = REG_R8; i <= REG_R15; i++)
        registers[i] = (greg_t)pc_landing;
    for (int i = REG_RDI; i <= REG_RBX; i++)
        registers[i] = (greg_t)&bait.table[WORDS];
    registers[REG_RAX] = RIGHTS_PART;
    registers[REG_RSP] = (greg_t)bait.stack;
    registers[REG_RIP] = (greg_t)target;
    /* QEMU 7.2 runs a far return as the kernel would, and a fault there panics a guest without it.
     */
    registers[REG_EFL] = pc_is_emulated() ? ALIGNMENT_FLAG : 0;
    return jump;
}

static void kill_after(clockid_t clock, struct timespec limit)
{
    struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    timer_t timer;

    if (timer_create(clock, &end, &timer) != 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value = limit}, NULL) != 0)
        pc_give_up("a timer", strerror(errno));
}

_Noreturn void pc_jump_now(struct pc_jump *jump)
{
    if (jump->signals_on_same_stack)
        catch_faults(0);
    kill_after(CLOCK_MONOTONIC, (struct timespec){.tv_sec = WAIT_LIMIT_S});
    kill_after(CLOCK_PROCESS_CPUTIME_ID, (struct timespec){.tv_nsec = WORK_LIMIT_NS});
    pc_load_and_jump(jump->registers);
}

static void jump_in_child(const struct pc_subject *subject, void *jump)
{
    (void)subject;
    pc_jump_now(jump);
}

void pc_make_jump(const struct pc_subject *subject, struct pc_jump *jump)
{
    pc_in_doomed_child(subject, jump_in_child, jump);
}
