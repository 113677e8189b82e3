/*
 * The two bare ways to reach another process through shared memory: a futex on the caller's core,
 * and a spin on the other. Both sides are pinned for a turn, since that is each one's best case.
 */
#include "cpu/cpu.h"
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
    PAUSED, /* the spinning partner sleeps between its turns, so as not to disturb the others */
};

struct channel {
    _Alignas(128) _Atomic uint32_t state;
    size_t size;
    bool is_public; /* the partner reads the payload where it lies */
    int64_t answer;
};

static struct shared {
    struct channel futex;
    struct channel spin;
    _Alignas(4096) char payload[PC_MAX_PAYLOAD];
} * shared;

static pid_t futex_partner;
static pid_t spin_partner;

static void set_state(struct channel *channel, enum state state)
{
    atomic_store_explicit(&channel->state, state, memory_order_release);
}

static void set_state_and_wake(struct channel *channel, enum state state)
{
    set_state(channel, state);
    syscall(SYS_futex, &channel->state, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void sleep_while(struct channel *channel, enum state state)
{
    while (atomic_load(&channel->state) == state)
        syscall(SYS_futex, &channel->state, FUTEX_WAIT, state, NULL, NULL, 0);
}

static enum state spin_while(struct channel *channel, enum state state)
{
    enum state seen;

    while ((seen = atomic_load(&channel->state)) == state)
        pc_cpu_pause();
    return seen;
}

static void serve_futex(void)
{
    struct channel *channel = &shared->futex;
    char *own_copy = pc_map(PC_MAX_PAYLOAD, MAP_PRIVATE);

    for (;;) {
        sleep_while(channel, ANSWERED);
        const char *payload =
            channel->is_public ? shared->payload : memcpy(own_copy, shared->payload, channel->size);
        channel->answer = pc_expected_answer(payload, channel->size);
        set_state_and_wake(channel, ANSWERED);
    }
}

static void begin_futex(void)
{
    enum pc_cores core = pc_current_core();

    pc_set_cores(0, core);
    pc_set_cores(futex_partner, core);
}

static int64_t hand_over(const char *payload, size_t size, bool is_public)
{
    struct channel *channel = &shared->futex;

    memcpy(shared->payload, payload, size);
    channel->size = size;
    channel->is_public = is_public;
    set_state_and_wake(channel, ASKED);
    sleep_while(channel, ASKED);
    return channel->answer;
}

static int64_t run_futex(const char *payload, size_t size)
{
    return hand_over(payload, size, false);
}

static int64_t run_futex_public(const char *payload, size_t size)
{
    return hand_over(payload, size, true);
}

static void serve_spin(void)
{
    struct channel *channel = &shared->spin;

    for (;;) {
        if (spin_while(channel, ANSWERED) == ASKED)
            set_state(channel, ANSWERED);
        else
            sleep_while(channel, PAUSED);
    }
}

static void begin_spin(void)
{
    enum pc_cores core = pc_current_core();

    pc_set_cores(0, core);
    pc_set_cores(spin_partner, PC_BOTH_CORES ^ core);
    set_state_and_wake(&shared->spin, ANSWERED);
}

static int64_t run_spin(const char *payload, size_t size)
{
    set_state(&shared->spin, ASKED);
    spin_while(&shared->spin, ASKED);
    return pc_expected_answer(payload, size);
}

static void end_spin(void)
{
    set_state(&shared->spin, PAUSED);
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
const struct pc_subject pc_futex_public = {
    .name = "futex-public", .run = run_futex_public, .begin = begin_futex, .always_slow = true};
const struct pc_subject pc_spin = {
    .name = "spin", .run = run_spin, .begin = begin_spin, .end = end_spin};
