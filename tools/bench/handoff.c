/*
 * The two bare ways to reach another process through shared memory: a futex on the caller's core,
 * and a spin on the other. Both sides are pinned for a turn, since that is each one's best case.
 */
#include "machine.h"
#include "subject.h"

#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum state {
    ANSWERED,
    ASKED,
    PARKED, /* the spinning partner sleeps between its turns, so as not to disturb the others */
};

struct line {
    _Alignas(128) _Atomic uint32_t state;
    size_t size;
    int64_t answer;
};

static struct shared {
    struct line futex;
    struct line spin;
    _Alignas(4096) char payload[PC_MAX_PAYLOAD];
} * shared;

static pid_t futex_partner;
static pid_t spin_partner;

static void post(struct line *line, enum state state)
{
    atomic_store_explicit(&line->state, state, memory_order_release);
}

static void post_and_wake(struct line *line, enum state state)
{
    post(line, state);
    syscall(SYS_futex, &line->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void sleep_while(struct line *line, enum state state)
{
    while (atomic_load(&line->state) == state)
        syscall(SYS_futex, &line->state, FUTEX_WAIT, state, NULL, NULL, 0);
}

static enum state spin_while(struct line *line, enum state state)
{
    enum state seen;

    while ((seen = atomic_load(&line->state)) == state)
        __builtin_ia32_pause();
    return seen;
}

static void serve_futex(void)
{
    struct line *line = &shared->futex;
    char *own_copy = pc_map(PC_MAX_PAYLOAD, MAP_PRIVATE);

    for (;;) {
        sleep_while(line, ANSWERED);
        memcpy(own_copy, shared->payload, line->size);
        line->answer = pc_receipt(own_copy, line->size);
        post_and_wake(line, ANSWERED);
    }
}

static void begin_futex(void)
{
    enum pc_cores core = pc_current_core();

    pc_confine(0, core);
    pc_confine(futex_partner, core);
}

static int64_t run_futex(const char *payload, size_t size)
{
    struct line *line = &shared->futex;

    memcpy(shared->payload, payload, size);
    line->size = size;
    post_and_wake(line, ASKED);
    sleep_while(line, ASKED);
    return line->answer;
}

static void serve_spin(void)
{
    struct line *line = &shared->spin;

    for (;;) {
        if (spin_while(line, ANSWERED) == ASKED)
            post(line, ANSWERED);
        else
            sleep_while(line, PARKED);
    }
}

static void begin_spin(void)
{
    enum pc_cores core = pc_current_core();

    pc_confine(0, core);
    pc_confine(spin_partner, PC_BOTH_CORES ^ core);
    post_and_wake(&shared->spin, ANSWERED);
}

static int64_t run_spin(const char *payload, size_t size)
{
    post(&shared->spin, ASKED);
    spin_while(&shared->spin, ASKED);
    return pc_receipt(payload, size);
}

static void end_spin(void)
{
    post(&shared->spin, PARKED);
}

void pc_start_handoff_partners(void)
{
    if (shared == NULL)
        shared = pc_map(sizeof *shared, MAP_SHARED);
    end_spin();
    futex_partner = pc_start_partner(serve_futex);
    spin_partner = pc_start_partner(serve_spin);
}

const struct pc_subject pc_futex = {
    .name = "futex", .run = run_futex, .begin = begin_futex, .always_slow = true};
const struct pc_subject pc_spin = {
    .name = "spin", .run = run_spin, .begin = begin_spin, .end = end_spin};
