/* The dispatcher against forged frames. A good call follows each. */
#include "vault/dispatch.h"
#include "vault/lane.h"

#include <fcntl.h>
#include <string.h>

#define WINDOW ((uint64_t)PC_WINDOW_SIZE)
#define LIMIT  ((uint64_t)PC_MAX_CALL_BYTES)

#define assert_refused(status, ...)                                                                \
    do {                                                                                           \
        unsigned before = routines_run;                                                            \
        assert_int_equal(STEP(__VA_ARGS__), status);                                               \
        assert_int_equal(routines_run, before);                                                    \
        assert_still_serving();                                                                    \
    } while (0)

static void assert_window_is_blank(void)
{
    static const unsigned char zeros[PC_WINDOW_SIZE];

    require(memcmp(window, zeros, sizeof zeros) == 0);
}

TEST(a_forged_number_is_refused)
{
    static const uint32_t numbers[] = {ROUTINE_COUNT,       1024,      1U << 16, INT32_MAX,
                                       PC_REQUEST_LOCK + 1, UINT32_MAX};

    open_lane();
    for (size_t i = 0; i < COUNT(numbers); i++)
        assert_refused(PC_NO_ROUTINE, numbers[i], 0);
}

TEST(a_forged_length_is_refused)
{
    static const uint64_t lengths[] = {LIMIT + 1,        UINT32_MAX, 1ULL << 32,
                                       (1ULL << 32) + 1, 1ULL << 63, UINT64_MAX};

    open_lane();
    for (size_t i = 0; i < COUNT(lengths); i++) {
        assert_refused(PC_TOO_BIG, ECHO, lengths[i], 1);
        assert_refused(PC_TOO_BIG, SWAP, 2, 0, lengths[i], 0);
    }
    assert_refused(PC_TOO_BIG, SWAP, LIMIT / 2, 0, LIMIT / 2 + 1, 0);
}

TEST(forged_room_does_not_lift_the_limit)
{
    open_lane();
    assert_int_equal(STEP(FILL, LIMIT + 1, UINT64_MAX), PC_TOO_BIG);
    assert_int_equal(STEP(FILL, UINT32_MAX, UINT64_MAX), PC_TOO_BIG);
    assert_int_equal(STEP(FILL, 5, 1ULL << 32), PC_DONE);
    assert_int_equal(frame->lengths[1], 5);
    assert_still_serving();
}

TEST(an_integer_out_of_range_is_refused_and_named)
{
    open_lane();
    assert_int_equal(STEP(ADD, 0, 1ULL << 32), PC_OUT_OF_RANGE);
    assert_int_equal(frame->result, 1);
    assert_refused(PC_OUT_OF_RANGE, ADD, 128, 0);
    assert_refused(PC_OUT_OF_RANGE, ADD, UINT32_MAX, 0);
    assert_refused(PC_OUT_OF_RANGE, FILL, UINT64_MAX, 0);
}

TEST(a_word_that_must_be_zero_is_checked)
{
    open_lane();
    assert_refused(PC_MALFORMED, ADD, 1, 1, 1);
    assert_refused(PC_MALFORMED, ECHO, 1, 1, 0, 0, 0, 1);
    attach_files(open("/dev/null", O_RDONLY), open("/dev/null", O_WRONLY));
    assert_refused(PC_MALFORMED, COPY, 3, 0);
}

TEST(a_call_without_its_files_is_refused)
{
    open_lane();
    assert_refused(PC_MALFORMED, COPY, 0);
}

TEST(a_refused_call_closes_its_files)
{
    int ends[2];

    open_lane();
    require(pipe(ends) == 0);
    attach_files(ends[0], ends[1]);
    assert_refused(PC_MALFORMED, COPY, 0, 0, 1);
    assert_errno(EBADF, fcntl(ends[0], F_GETFD));
    assert_errno(EBADF, fcntl(ends[1], F_GETFD));
}

TEST(a_stray_continue_is_refused)
{
    open_lane();
    assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0);
    assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0); /* after a finished stream */
    assert_int_equal(STEP(FAIL, 100), PC_ROUTINE_FAILED);
    assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0);
}

TEST(an_abandoned_stream_cannot_be_taken_up_again)
{
    static const uint32_t interruptions[] = {ADD, FILL, ROUTINE_COUNT, PC_REQUEST_LOCK};

    open_lane();
    for (size_t i = 0; i < COUNT(interruptions); i++) {
        assert_int_equal(STEP(ECHO, WINDOW + 1, LIMIT), PC_MORE_INPUT);
        STEP(interruptions[i], 0);
        assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0);
        assert_int_equal(STEP(FILL, 2 * WINDOW, LIMIT), PC_MORE_OUTPUT);
        STEP(interruptions[i], 0);
        assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0);
    }
}

TEST(a_continue_cannot_change_the_lengths)
{
    open_lane();
    assert_int_equal(STEP(SETUP, WINDOW + 1), PC_MORE_INPUT);
    enum pc_status status = STEP(PC_REQUEST_CONTINUE, LIMIT, LIMIT);
    require(status == PC_MALFORMED || (status == PC_DONE && frame->result == WINDOW + 1));
    assert_still_serving();
}

TEST(the_lock_holds_against_a_setup_call_begun_before_it)
{
    open_lane();
    assert_int_equal(STEP(SETUP, WINDOW + 1), PC_MORE_INPUT);
    /* On another lane, which the dispatcher knows only by its own record. */
    struct pc_frame other = {.request = PC_REQUEST_LOCK};
    pc_dispatch(&(struct pc_call){0}, &other, window);
    assert_int_equal(other.status, PC_DONE);
    assert_refused(PC_LOCKED, PC_REQUEST_CONTINUE, 0);
    assert_refused(PC_LOCKED, SETUP, 1);
}

static unsigned changed_word;

static void change_the_request(void)
{
    if (changed_word == PRIVCALL_MAX_ARGUMENTS)
        frame->request = SETUP;
    else
        frame->arguments[changed_word] ^= 1ULL << 40;
}

TEST(a_request_changed_during_the_call_gets_an_error_and_no_answer)
{
    open_lane();
    for (changed_word = 0; changed_word <= PRIVCALL_MAX_ARGUMENTS; changed_word++) {
        during_routine = change_the_request;
        assert_int_equal(STEP(ADD, 1, 2), PC_MALFORMED);
        assert_int_equal(frame->result, 0);
        assert_int_equal(STEP(FILL, 2 * WINDOW, 2 * WINDOW), PC_MALFORMED);
        require(frame->result == 0 && frame->lengths[1] == 0);
        assert_refused(PC_MALFORMED, PC_REQUEST_CONTINUE, 0);
    }
}

static void overwrite_the_window(void)
{
    memset(window, 'x', PC_WINDOW_SIZE);
}

TEST(a_routine_never_sees_the_window_change)
{
    open_lane();
    memcpy(window, "first", sizeof "first");
    during_routine = overwrite_the_window;
    assert_int_equal(STEP(ECHO, 5, 5), PC_DONE);
    assert_memory_equal(window, "first", 5);
}

TEST(a_failed_call_puts_nothing_in_the_window)
{
    open_lane();
    assert_int_equal(STEP(FAIL, 100), PC_ROUTINE_FAILED);
    require(frame->result == -EIO && frame->lengths[0] == 0);
    assert_window_is_blank();
    assert_int_not_equal(STEP(FAIL, 3), PC_DONE);
    assert_window_is_blank();
    assert_int_equal(STEP(FILL, 9, 8), PC_NO_ROOM);
    require(frame->result == 0 && frame->lengths[1] == 9);
}
