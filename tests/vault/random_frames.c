/* The dispatcher against seeded random frames. */
#include "support/proc.h"
#include "support/seeded.h"
#include "vault/lane.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

#define ROUNDS 20000

static enum pc_status take_a_random_step(void)
{
    uint64_t arguments[PRIVCALL_MAX_ARGUMENTS] = {0};
    uint32_t request = seeded_below(ROUTINE_COUNT);
    uint32_t count = privcall_routine_table[request]->argument_count;
    bool is_streaming = frame->status == PC_MORE_INPUT || frame->status == PC_MORE_OUTPUT;

    if (seeded_below(10) == 0)
        count = seeded_below(PRIVCALL_MAX_ARGUMENTS + 1);
    for (uint32_t i = 0; i < count; i++)
        arguments[i] = seeded_edge_value();
    if (request == COPY && seeded_below(2))
        attach_files(open("/dev/null", (int)seeded_below(2)), open("/dev/null", O_WRONLY));
    if (seeded_below(10) < (is_streaming ? 8U : 1U))
        request = PC_REQUEST_CONTINUE;
    else if (seeded_below(20) == 0)
        request = (uint32_t)seeded_edge_value();
    return step(request, arguments);
}

TEST(random_frames_leave_the_dispatcher_serving, SLOW)
{
    static const enum pc_status expected[] = {
        PC_DONE,   PC_MORE_INPUT, PC_MORE_OUTPUT,  PC_ROUTINE_FAILED, PC_NO_ROOM,   PC_NO_ROUTINE,
        PC_LOCKED, PC_TOO_BIG,    PC_OUT_OF_RANGE, PC_READ_FAILED,    PC_MALFORMED,
    };
    unsigned seen[PC_MALFORMED + 1] = {0};
    size_t descriptors = count_entries("/proc/self/fd");

    open_lane();
    for (int round = 0; round < ROUNDS; round++) {
        seen[take_a_random_step()]++;
        if (seeded_below(20) == 0)
            assert_still_serving();
    }
    assert_still_serving();
    drop_files();
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    /* Otherwise the frames were too wild to get past the first check. */
    for (size_t i = 0; i < COUNT(expected); i++)
        assert_int_not_equal(seen[expected[i]], 0);
}

static atomic_bool is_racing = true;

static void *flip_the_lengths(void *unused)
{
    volatile struct pc_frame *shared = frame;

    for (uint64_t flip = 0; is_racing; flip++)
        shared->arguments[flip / 2 % 4] = flip % 2 ? UINT64_MAX - flip % 7 : flip % 5000;
    return unused;
}

TEST(lengths_that_another_thread_keeps_changing_do_no_harm, SLOW)
{
    unsigned noticed = 0;
    pthread_t racer;

    open_lane();
    require(pthread_create(&racer, NULL, flip_the_lengths, NULL) == 0);
    for (int64_t limit = now_ms() + PATIENCE_MS; noticed < 200 && now_ms() < limit;)
        noticed += STEP(SWAP, 3000, 5000, 10, 5000) == PC_MALFORMED;
    is_racing = false;
    require(pthread_join(racer, NULL) == 0);
    assert_int_not_equal(noticed, 0);
    assert_still_serving();
}
