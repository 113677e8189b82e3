/*
 * usage: rewrite-run-cases [--step] LIBRARY...
 * Runs each case of each library from several seeded states, and prints the state after it.
 * With --step it also unwinds from a signal at every instruction, and fails if that goes wrong.
 */
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

/* As in cases.py. The arena's first half is for operands, and its second is the stack. */
#define ARENA      0x10ef0000
#define ARENA_SIZE 0x2000
#define STACK_TOP  0x1f00
#define RED_ZONE   128

#define RUNS         4
#define REGISTERS    15
#define STATUS_FLAGS 0xcd5
#define TRAP_FLAG    0x100
#define DWARF_RAX    0
#define SIGNAL_STACK (1 << 17)

struct machine {
    uint64_t registers[REGISTERS];
    uint64_t flags;
    uint64_t stack;
    uint64_t vectors[32];
} machine;

struct test_case {
    const char *name;
    const char *start, *end;
};

const char *the_case;
void enter_case(void);
extern const char after_case[];

static const struct test_case *current;
static bool is_inside, reached_caller;
static uint64_t last_address, last_rax;
static unsigned steps_outside, bad_steps;

static _Unwind_Reason_Code check_frame(struct _Unwind_Context *frame, void *unused)
{
    uint64_t address = _Unwind_GetIP(frame);

    (void)unused;
    /* A trampoline that has saved rax has to say where the case's own is. */
    if (address == last_address && _Unwind_GetGR(frame, DWARF_RAX) != last_rax)
        return _URC_END_OF_STACK;
    if (address == (uint64_t)after_case)
        reached_caller = _Unwind_GetCFA(frame) == ARENA + STACK_TOP;
    return _URC_NO_REASON;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const char *address = (const char *)registers[REG_RIP];

    (void)number, (void)info;
    is_inside = address == current->start || (is_inside && address != after_case);
    if (!is_inside)
        return;
    if (address >= current->start && address < current->end) {
        last_address = (uint64_t)address;
        last_rax = (uint64_t)registers[REG_RAX];
    } else {
        steps_outside++;
    }
    reached_caller = false;
    _Unwind_Backtrace(check_frame, NULL);
    bad_steps += !reached_caller;
}

static uint64_t digest(const uint64_t *words, size_t size)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < size / sizeof *words; i++)
        sum = (sum << 7 | sum >> 57) * 0x100000001b3 + words[i];
    return sum;
}

static void fill_randomly(void *memory, size_t size)
{
    for (size_t at = 0; at < size; at += 4)
        memcpy((char *)memory + at, &(uint32_t){(uint32_t)mrand48()}, 4);
}

static void run_once(long seed, bool steps)
{
    uint64_t *arena = (uint64_t *)ARENA;
    size_t kept = STACK_TOP - 8 - RED_ZONE;

    srand48(seed);
    fill_randomly(&machine, sizeof machine);
    fill_randomly(arena, ARENA_SIZE);
    machine.flags = (machine.flags & STATUS_FLAGS) | (steps ? TRAP_FLAG : 0);
    machine.stack = ARENA + STACK_TOP;
    the_case = current->start;
    enter_case();

    printf("%s", current->name);
    for (size_t i = 0; i < REGISTERS; i++)
        printf(" %" PRIx64, machine.registers[i]);
    printf(" flags=%" PRIx64 " rsp=%" PRIx64, machine.flags & STATUS_FLAGS, machine.stack);
    printf(" vectors=%" PRIx64 " memory=%" PRIx64 " stack=%" PRIx64 "\n",
           digest(machine.vectors, sizeof machine.vectors), digest(arena, ARENA_SIZE / 2),
           digest(arena + kept / 8, ARENA_SIZE - kept));
}

static void run_library(const char *path, bool steps)
{
    void *library = dlopen(path, RTLD_NOW);

    if (library == NULL || (current = dlsym(library, "cases")) == NULL)
        errx(1, "%s", dlerror());
    for (long seed = 1; current->name != NULL; current++) {
        for (int run = 0; run < RUNS; run++)
            run_once(seed++, steps);
        if (bad_steps > 0)
            errx(1, "%s: unwinding went wrong at %u steps", current->name, bad_steps);
    }
}

int main(int argc, char **argv)
{
    static char signal_stack[SIGNAL_STACK];
    const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    bool steps = argc > 1 && strcmp(argv[1], "--step") == 0;

    if (mmap((void *)ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED ||
        sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = SIGNAL_STACK}, NULL) != 0 ||
        sigaction(SIGTRAP, &action, NULL) != 0)
        err(1, "cannot set up");
    for (int i = 1 + steps; i < argc; i++)
        run_library(argv[i], steps);
    if (steps)
        fprintf(stderr, "steps outside the cases: %u\n", steps_outside);
    return 0;
}
