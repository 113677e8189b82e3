/* Threads take turns on a timer, and never end. Any exception stops the kernel. */
#include "kernel.h"

#define TIMER_INTERRUPT (1UL << 63 | 5)
#define TIMER_ENABLE    0x20
#define TICKS_PER_TURN  10000 /* 1 ms */

_Static_assert(offsetof(struct thread, keys) == (size_t)THREAD_KEYS, "context.S has this offset");

struct thread threads[THREAD_COUNT];
static volatile uint64_t turns;

void thread_create(unsigned index, uintptr_t entry, uint64_t argument)
{
    struct thread *thread = &threads[index];
    thread->context[SAVED_PC] = entry;
    thread->context[SAVED_SP] = (uintptr_t)thread->stack + sizeof thread->stack;
    thread->context[SAVED_A0] = argument;
    draw_thread_keys(thread);
    seal_first_context(thread);
}

static void start_turn(void)
{
    turns++;
    CSR_WRITE(0x14d /* stimecmp */, CSR_READ(time) + TICKS_PER_TURN);
}

void threads_run(void)
{
    start_turn();
    CSR_SET(sie, TIMER_ENABLE);
    resume(&threads[0]);
}

/* Returns at the start of the caller's next turn. */
void let_others_run(void)
{
    for (uint64_t turn = turns; turn == turns;)
        continue;
}

static _Noreturn void stop(const char *reason, uint64_t number)
{
    console_write("kernel: stopped by ");
    console_write(reason);
    console_number(number);
    console_write("\n");
    power_off(EXIT_STOPPED);
}

_Noreturn void stop_at_broken_chain(void)
{
    stop("a changed context in thread", current() - threads);
}

/* Returns the thread to resume. */
struct thread *handle_trap(void)
{
    uint64_t cause = CSR_READ(scause);
    if (cause == CAUSE_FAILED_CHECK)
        stop("a failed check at", CSR_READ(stval));
    if (cause != TIMER_INTERRUPT)
        stop("exception", cause);
    start_turn();
    return &threads[(current() - threads + 1) % THREAD_COUNT];
}
