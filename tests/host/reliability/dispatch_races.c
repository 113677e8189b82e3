/*
 * The dispatcher on several lanes, for ThreadSanitizer to watch. With PLANT_FAULT in the
 * environment, a set-up routine does not wait for the others.
 */
#include "support/harness.h"
#include "vault/dispatch.h"
#include "vault/setup.h"

#include <privcall/vault.h>

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define LANES  6
#define ROUNDS 400

enum {
    SET,
    GET,
    ROUTINE_COUNT,
};

/* Has no lock of its own, as the reference allows for what only set-up routines write. */
static uint64_t setting;

static int64_t set(const union privcall_argument *arguments)
{
    setting = arguments[0].integer;
    return 0;
}

static int64_t get(const union privcall_argument *arguments)
{
    sched_yield();
    return privcall_sink_put(arguments[1].sink, arguments[0].bytes.data, arguments[0].bytes.len)
               ?: (int64_t)setting;
}

const struct privcall_routine *const privcall_routine_table[] = {
    [SET] = &(const struct privcall_routine){set, true, 1, {PRIVCALL_KIND_U32}},
    [GET] = &(const struct privcall_routine){get, false, 2, {PRIVCALL_KIND_IN, PRIVCALL_KIND_OUT}},
};
const uint32_t privcall_routine_count = ROUTINE_COUNT;

int pc_backend_take_files(__attribute__((unused)) struct pc_call *call,
                          __attribute__((unused)) int *fds, __attribute__((unused)) size_t count)
{
    return -1;
}

__typeof__(pc_setup_run) __real_pc_setup_run, __wrap_pc_setup_run;

struct pc_outcome __wrap_pc_setup_run(const struct privcall_routine *routine,
                                      const union privcall_argument *arguments)
{
    if (getenv("PLANT_FAULT") && routine->is_setup && !pc_locked)
        return pc_run_thunk(routine, arguments);
    return __real_pc_setup_run(routine, arguments);
}

struct lane {
    pthread_t thread;
    struct pc_call call;
    char window[PC_WINDOW_SIZE];
};

static enum pc_status ask(struct lane *lane, uint32_t request, uint64_t first, uint64_t second)
{
    struct pc_frame frame = {.request = request, .arguments = {first, second}};

    pc_dispatch(&lane->call, &frame, lane->window);
    return frame.status;
}

static pthread_barrier_t all_have_set;

static void *serve(void *argument)
{
    struct lane *lane = argument;

    /* A lane that reached the lock before the others began would leave nothing to race with. */
    assert_int_equal(ask(lane, SET, 0, 0), PC_DONE);
    pthread_barrier_wait(&all_have_set);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        enum pc_status status = ask(lane, SET, round, 0);
        require(status == PC_LOCKED || (status == PC_DONE && round <= ROUNDS / 2));
        memcpy(lane->window, &round, sizeof round);
        assert_int_equal(ask(lane, GET, sizeof round, sizeof round), PC_DONE);
        require(memcmp(lane->window, &round, sizeof round) == 0);
        if (round == ROUNDS / 2)
            assert_int_equal(ask(lane, PC_REQUEST_LOCK, 0, 0), PC_DONE);
    }
    return NULL;
}

TEST(set_up_routines_the_lock_and_other_routines_do_not_race)
{
    static struct lane lanes[LANES];

    require(pthread_barrier_init(&all_have_set, NULL, LANES) == 0);
    for (size_t i = 0; i < LANES; i++)
        require(pthread_create(&lanes[i].thread, NULL, serve, &lanes[i]) == 0);
    for (size_t i = 0; i < LANES; i++)
        require(pthread_join(lanes[i].thread, NULL) == 0);
}
