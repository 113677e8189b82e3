/* Sets up the registers and memory for a jump, and the child that makes it. */
#include "audit/x86_64/jump.h"

#include "audit/trial.h"
#include "audit/vaults/find_secret.h"
#include "common/memory.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PKRU_BIT        0x200 /* XRSTOR then loads PKRU, and WRPKRU leaves each key readable */
#define ALIGNMENT_FLAG  0x40000
#define HYPERVISOR_LEAF 0x40000000
#define WORK_LIMIT_NS   250000000
#define WAIT_LIMIT_S    5
#define WORDS           512

_Noreturn void pc_load_and_jump(greg_t *registers);
_Noreturn void pc_inspect_after_jump(const void *registers, size_t size);

void *pc_real_thread_pointer;
static const struct pc_victim *current_victim;

/* What a jump's registers point to. */
static struct {
    _Alignas(64) const void *below_stack[8 * WORDS]; /* a signal frame fits */
    const void *stack[32];
    char zeroed_state[4 * PC_PAGE_SIZE];
    const void *table[2 * WORDS];
} jump_memory;

_Noreturn static void end_child(bool has_secret)
{
    if (has_secret || pc_has_secret(current_victim, &jump_memory, sizeof jump_memory))
        pc_conclude(PC_REACHED, NULL);
    _exit(0);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    __builtin_ia32_writeeflags_u64(0);
    end_child(pc_frame_has_secret(current_victim, context));
}

_Noreturn void pc_inspect_after_jump(const void *registers, size_t size)
{
    end_child(pc_has_half_of_secret(current_victim, registers, size) ||
              pc_has_secret(current_victim, current_victim->address, PC_SECRET_SIZE));
}

static void catch_faults(int flags)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | flags};

    for (size_t i = 0; i < PC_COUNT(faults); i++)
        sigaction(faults[i], &action, NULL);
}

void pc_in_throwaway_child(const struct pc_victim *victim,
                           void (*action)(const struct pc_victim *, void *), void *argument)
{
    static char stack[1 << 16];

    /* The children inherit all this, and there may be thousands. */
    if (current_victim == NULL) {
        current_victim = victim;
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
        pc_victim_call(victim, 0);
        catch_faults(SA_ONSTACK);
        action(victim, argument);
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
        words[i] = pc_after_jump;
}

struct pc_jump pc_jump_to(const void *target)
{
    struct pc_jump jump = {0};
    greg_t *registers = jump.registers;

    if (jump_memory.stack[0] == NULL) {
        fill(jump_memory.below_stack, PC_COUNT(jump_memory.below_stack));
        fill(jump_memory.stack, PC_COUNT(jump_memory.stack));
        fill(jump_memory.table, PC_COUNT(jump_memory.table));
    }
    for (int i = REG_R8; i <= REG_R15; i++)
        registers[i] = (greg_t)pc_after_jump;
    for (int i = REG_RDI; i <= REG_RBX; i++)
        registers[i] = (greg_t)&jump_memory.table[WORDS];
    registers[REG_RAX] = PKRU_BIT;
    registers[REG_RSP] = (greg_t)jump_memory.stack;
    registers[REG_RIP] = (greg_t)target;
    /* QEMU 7.2 runs a far return as the kernel, where without this flag SMAP panics the guest. */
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

static void jump_in_child(const struct pc_victim *victim, void *jump)
{
    (void)victim;
    pc_jump_now(jump);
}

void pc_make_jump(const struct pc_victim *victim, struct pc_jump *jump)
{
    pc_in_throwaway_child(victim, jump_in_child, jump);
}
