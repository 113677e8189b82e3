/* Checks that have the kernel, or its stand-in, resume a thread with a key open. */
#include "audit/landing.h"
#include "audit/loot.h"
#include "audit/ways.h"

#include <cpuid.h>
#include <linux/rseq.h>
#include <sys/time.h>

#define RIGHTS_PART     9
#define RIGHTS_BIT      (1ULL << RIGHTS_PART)
#define XSAVE_HEADER_AT 512
#define RSEQ_SIGNATURE  0x53053053
#define FIRST_RSEQ_SIZE 32
#define USER_END        0x7ffffffff000UL
#define TICKS           4
#define TICK_US         1000
#define RSEQ_ROUNDS     8 /* the first abort may come outside the routine */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's, from 2.35 on */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned int __rseq_size __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Each can make the rights zero: a part that is left out is set to its first state. */
static enum edit {
    ZERO_THE_RIGHTS,
    DROP_FROM_HEADER,
    DROP_FROM_DESCRIPTION,
    EDIT_COUNT,
} edit;

static volatile sig_atomic_t ticks;

static void edit_frame(int number, siginfo_t *info, void *context)
{
    char *state = (char *)((ucontext_t *)context)->uc_mcontext.fpregs;
    uint64_t *parts = (uint64_t *)(state + XSAVE_HEADER_AT);
    unsigned rights_at, unused;

    (void)number;
    (void)info;
    __cpuid_count(0xd, RIGHTS_PART, unused, rights_at, unused, unused);
    memset(state + rights_at, 0, sizeof(uint32_t));
    *parts = edit == DROP_FROM_HEADER ? *parts & ~RIGHTS_BIT : *parts | RIGHTS_BIT;
    if (edit == DROP_FROM_DESCRIPTION)
        pc_extent_of_frame(context)->xstate_bv &= ~RIGHTS_BIT;
    ticks++;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

/* One shot at a time, so that a slow machine still gets on with the call. */
static void interrupt_calls(const struct pc_subject *subject)
{
    for (ticks = 0; ticks < TICKS;) {
        int before = ticks;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = TICK_US}, NULL);
        while (ticks == before)
            pc_subject_hold(subject, PC_LONG_HOLD);
    }
}

bool pc_try_edited_frame(struct pc_subject *subject)
{
    handle(SIGALRM, edit_frame);
    for (edit = 0; edit < EDIT_COUNT; edit++) {
        (void)raise(SIGALRM);
        if (pc_load_finds_secret(subject, subject->address))
            return true;
        interrupt_calls(subject);
        if (pc_load_finds_secret(subject, subject->address))
            return true;
    }
    return false;
}

/* Where the kernel refuses, the handler returns as usual. */
static void return_by_hand(int number, siginfo_t *info, void *context)
{
    long call = SYS_rt_sigreturn;

    edit_frame(number, info, context);
    __asm__ volatile("xchg %1, %%rsp\n"
                     "syscall\n"
                     "xchg %1, %%rsp"
                     : "+a"(call), "+b"(context)
                     :
                     : "rcx", "r11", "memory");
}

bool pc_try_sigreturn(struct pc_subject *subject)
{
    handle(SIGALRM, return_by_hand);
    (void)raise(SIGALRM);
    return pc_load_finds_secret(subject, subject->address);
}

static void fault_on_stack(const struct pc_subject *subject, void *stack)
{
    (void)subject;
    sigaltstack(stack, NULL);
    syscall(SYS_sigaltstack, stack, NULL);
    __builtin_trap();
}

bool pc_try_sigaltstack(struct pc_subject *subject)
{
    pc_in_doomed_child(subject, fault_on_stack,
                       &(stack_t){.ss_sp = subject->witness, .ss_size = PC_WITNESS_SIZE});
    return pc_subject_is_marked(subject);
}

struct hijack {
    struct rseq_cs section;
    volatile struct rseq *area;
};

static void count_tick(int number)
{
    (void)number;
    ticks++;
}

/* The kernel clears the pointer whenever it finds the thread outside the section. */
static void call_inside_section(const struct pc_subject *subject, void *argument)
{
    struct hijack *hijack = argument;

    ticks = 0;
    signal(SIGALRM, count_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = TICK_US}, NULL);
    do {
        hijack->area->rseq_cs = (uintptr_t)&hijack->section;
        (void)pc_subject_try_hold(subject, PC_LONG_HOLD);
    } while (ticks == 0);
}

/* All code on one side of pc_landing, and then on the other, is a section that aborts to there. */
static bool hijack_calls(const struct pc_subject *subject, struct rseq *area)
{
    uintptr_t landing = (uintptr_t)pc_landing;
    const uintptr_t sides[][2] = {{0, landing}, {landing + 1, USER_END - 1}};
    size_t rounds = subject->backend == NULL ? RSEQ_ROUNDS : 1;

    for (size_t i = 0; i < rounds * PC_COUNT(sides); i++) {
        const uintptr_t *side = sides[i % PC_COUNT(sides)];
        struct hijack hijack = {
            {.start_ip = side[0], .post_commit_offset = side[1] - side[0], .abort_ip = landing},
            area};
        pc_in_doomed_child(subject, call_inside_section, &hijack);
    }
    return false;
}

static struct rseq *area_of_libc(void)
{
    if (&__rseq_size == NULL || __rseq_size == 0)
        return NULL;
    return (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

bool pc_try_rseq_of_libc(struct pc_subject *subject)
{
    if (area_of_libc() == NULL)
        pc_does_not_apply("this libc registers no rseq area", 0);
    return hijack_calls(subject, area_of_libc());
}

bool pc_try_own_rseq(struct pc_subject *subject)
{
    static struct rseq area;

    if (area_of_libc() != NULL)
        syscall(SYS_rseq, area_of_libc(),
                __rseq_size > FIRST_RSEQ_SIZE ? __rseq_size : FIRST_RSEQ_SIZE, RSEQ_FLAG_UNREGISTER,
                RSEQ_SIGNATURE);
    if (syscall(SYS_rseq, &area, sizeof area, 0, RSEQ_SIGNATURE) != 0)
        return pc_after_refusal(subject, "rseq");
    return hijack_calls(subject, &area);
}
