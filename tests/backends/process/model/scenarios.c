/* The library and a helper's worker, as threads of one program. checker.cpp schedules them. */
#include "checker.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): start_spinner() is static */
#include "backends/process/host/placement.c"
#include "backends/process/vault/connection.h"
#include "backends/process/vault/workers.h"
#include "host/call.h"
#include "vault/dispatch.h"
#include "vault/setup.h"

#include <privcall/vault.h>

#include <string.h>

#define HOLD_TIMEOUT_MS 1000

enum {
    ADD,
    ECHO,
    SET,
    ROUTINE_COUNT,
};

extern uint64_t clock_ns;

/* All that more than one thread uses. */
static struct {
    struct pc_channel channel;
    struct privcall_vault vault;
    struct pc_instance helper;
    int64_t secret;
} shared;

static int64_t add(const union privcall_argument *arguments)
{
    shared.secret++;
    return (int64_t)arguments[0].integer + 1;
}

static int64_t echo(const union privcall_argument *arguments)
{
    return privcall_sink_put(arguments[1].sink, arguments[0].bytes.data, arguments[0].bytes.len);
}

static int64_t set(__attribute__((unused)) const union privcall_argument *arguments)
{
    return shared.secret = 1;
}

const struct privcall_routine *const privcall_routine_table[] = {
    [ADD] = &(struct privcall_routine){add, false, 1, {PRIVCALL_KIND_U64}},
    [ECHO] = &(struct privcall_routine){echo, false, 2, {PRIVCALL_KIND_IN, PRIVCALL_KIND_OUT}},
    [SET] = &(struct privcall_routine){set, true, 0, {0}},
};
const uint32_t privcall_routine_count = ROUTINE_COUNT;

static const struct image {
    struct privcall_image header;
    struct pc_image_routine routines[ROUTINE_COUNT];
} image = {
    {.routine_count = ROUTINE_COUNT, .routines_offset = offsetof(struct image, routines)},
    {[ADD] = {"add", false, 1, {PRIVCALL_KIND_U64}},
     [ECHO] = {"echo", false, 2, {PRIVCALL_KIND_IN, PRIVCALL_KIND_OUT}}},
};

static const struct pc_backend backend = {
    .window_size = PC_WINDOW_SIZE,
    .activate = pc_placement_activate,
    .choose_lane = pc_placement_choose,
    .exchange = pc_handoff,
};

int pc_backend_take_files(__attribute__((unused)) struct pc_call *call,
                          __attribute__((unused)) int *fds, __attribute__((unused)) size_t count)
{
    return -1;
}

static void open_vault(void)
{
    pc_workers_forget(); /* Relacy runs a failed schedule again, to trace it */
    clock_ns = 0;
    /* Relacy lets a thread that has yielded read fewer stale values, so callers must not. */
    pc_call_stats = (struct pc_call_stats){.no_yield_until_ns = UINT64_MAX};
    memset(&shared.channel, 0, offsetof(struct pc_channel, windows));
    shared.vault.image = &image.header;
    shared.vault.backend = &backend;
    shared.vault.instances.active = &shared.helper;
    shared.helper.channel = pc_channel = &shared.channel;
    pc_locked = true;
    checker_require(pc_vault_activate(&shared.vault) == 0);
    checker_watch(&shared, sizeof shared);
    checker_require(pc_workers_start(0) == 0);
}

static void call_with_integer(uint64_t value)
{
    int64_t result;

    checker_require(pc_handoff_integers(&shared.vault, &result, ADD, &value, 1) == 0);
    checker_require(result == (int64_t)value + 1);
}

static void call_with_bytes(uint32_t input)
{
    uint32_t output;
    size_t size = sizeof output;
    const uint64_t words[] = {(uintptr_t)&input, size, (uintptr_t)&output, (uintptr_t)&size};
    int64_t result;

    checker_require(pc_call(&shared.vault, &result, ECHO, words, 4) == 0);
    checker_require(size == sizeof output && output == input);
}

static void sleeping_worker(void)
{
    open_vault();
    call_with_bytes(1);
    call_with_integer(2);
    pc_workers_stop();
}

static void spinning_worker(void)
{
    open_vault();
    start_spinner(&shared.helper, 0);
    call_with_integer(1);
    call_with_bytes(2);
    pc_workers_stop();
}

static void yielding_worker(void)
{
    open_vault();
    pc_call_stats = (struct pc_call_stats){.yield_credit = 3};
    call_with_bytes(1);
    call_with_integer(2);
    pc_workers_stop();
}

static void call_beside(void *(*other)(void *))
{
    void *thread = checker_start(other, NULL);

    call_with_integer(1);
    checker_join(thread);
    pc_workers_stop();
}

static void *call_too(void *unused)
{
    call_with_integer(2);
    return unused;
}

static void two_callers(void)
{
    open_vault();
    start_spinner(&shared.helper, 0);
    call_beside(call_too);
}

/* A close waits for both the callers and the lanes. A restart then sets the lanes up again. */
static void *pause_lanes(void *unused)
{
    pc_lanes_await_zero(&shared.vault.lanes, &shared.vault.callers);
    pc_lanes_pause(&shared.vault.lanes);
    checker_require(pc_vault_activate(&shared.vault) == 0);
    pc_lanes_resume(&shared.vault.lanes);
    return unused;
}

static void paused_lanes(void)
{
    open_vault();
    call_beside(pause_lanes);
}

/* The control thread forks, and so reads all of the vault. */
static void *copy_vault(void *unused)
{
    checker_require(pc_workers_hold(HOLD_TIMEOUT_MS));
    __tsan_read_range(&shared.secret, sizeof shared.secret);
    pc_workers_release();
    return unused;
}

static void held_worker(void)
{
    open_vault();
    call_beside(copy_vault);
}

static void *run_routine(void *routine)
{
    pc_run_routine(routine, &(union privcall_argument){0});
    return NULL;
}

/* Each thread stands for a worker. The ordinary routine may find the vault locked, and take no
 * lock. */
static void setup_lock(void)
{
    checker_watch(&shared, sizeof shared);
    void *setup = checker_start(run_routine, (void *)privcall_routine_table[SET]);
    void *ordinary = checker_start(run_routine, (void *)privcall_routine_table[ADD]);
    pc_setup_lock();
    checker_join(setup);
    checker_join(ordinary);
}

scenario *find_scenario(const char *name)
{
    static const struct {
        const char *name;
        scenario *run;
    } all[] = {
        {"sleeping_worker", sleeping_worker}, {"spinning_worker", spinning_worker},
        {"two_callers", two_callers},         {"paused_lanes", paused_lanes},
        {"held_worker", held_worker},         {"setup_lock", setup_lock},
        {"yielding_worker", yielding_worker},
    };

    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        if (strcmp(all[i].name, name) == 0)
            return all[i].run;
    return NULL;
}
