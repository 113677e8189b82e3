/* privcall_in and privcall_out, and the limit on a call's size. */
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>

#define WINDOW (256 * KIB) /* on process, and a multiple of the one on ring */
#define LIMIT  (16 * MIB)

static void assert_echoes(size_t size)
{
    unsigned char *sent = new_pattern(size);
    unsigned char *back = calloc(size ? size : 1, 1);
    size_t room = size;

    assert_int_equal(ASK(checksum, sent, size), checksum_of(sent, size));
    assert_int_equal(ASK(echo, sent, size, back, &room), size);
    assert_int_equal(room, size);
    assert_pattern(back, size);
    free(sent);
    free(back);
}

TEST(small_buffers_go_in_with_a_nul_and_come_back_whole)
{
    open_probe();
    /* Downwards, so that what a longer input left behind would stand where the NUL belongs. */
    for (size_t size = 300; size-- > 0;)
        assert_echoes(size);
}

TEST(buffers_around_the_size_of_the_window_come_back_whole)
{
    static const size_t sizes[] = {4 * KIB, 64 * KIB, WINDOW, 2 * WINDOW, MIB};

    open_probe();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        assert_echoes(sizes[i] + 1);
        assert_echoes(sizes[i]);
        assert_echoes(sizes[i] - 1);
    }
}

TEST(several_buffers_in_one_call_stay_apart)
{
    static const size_t sizes[] = {0, 1, WINDOW - 1, WINDOW, 2 * WINDOW + 5};
    static unsigned char gets_a[3 * WINDOW];
    static unsigned char gets_b[3 * WINDOW];
    unsigned char *a = new_pattern(3 * WINDOW);
    unsigned char *b = a + 77;

    open_probe();
    for (size_t i = 0; i < COUNT(sizes) * COUNT(sizes); i++) {
        size_t a_size = sizes[i / COUNT(sizes)];
        size_t b_size = sizes[i % COUNT(sizes)];
        size_t a_back = sizeof gets_a;
        size_t b_back = sizeof gets_b;

        memset(gets_a, 0, sizeof gets_a);
        memset(gets_b, 0, sizeof gets_b);
        ASK(swap, a, a_size, gets_b, &b_back, b, b_size, gets_a, &a_back);
        require(a_back == a_size && memcmp(gets_a, a, a_size) == 0 && gets_a[a_size] == 0);
        require(b_back == b_size && memcmp(gets_b, b, b_size) == 0 && gets_b[b_size] == 0);
    }
    free(a);
}

TEST(one_buffer_may_be_both_input_and_output)
{
    size_t size = 3 * WINDOW;
    unsigned char *bytes = new_pattern(size);

    open_probe();
    ASK(echo, bytes, size, bytes, &size);
    assert_pattern(bytes, 3 * WINDOW);
    free(bytes);
}

TEST(an_empty_buffer_may_be_null)
{
    size_t room = 0;

    open_probe();
    assert_int_equal(ASK(checksum, NULL, 0), checksum_of("", 0));
    assert_int_equal(ASK(echo, NULL, 0, NULL, &room), 0);
    assert_int_equal(room, 0);
}

TEST(a_null_buffer_with_a_length_gives_einval)
{
    char back[4];

    open_probe();
    REFUSED(EINVAL, checksum, NULL, 1);
    REFUSED(EINVAL, echo, "a", 1, NULL, &(size_t){1});
    REFUSED(EINVAL, echo, "a", 1, back, NULL);
    assert_alive();
}

static char changing[] = "before";

static void *checksum_while_it_changes(void *unused)
{
    assert_int_equal(ASK(checksum_later, changing, 6, 300), checksum_of("before", 6));
    return unused;
}

TEST(an_input_is_a_private_copy)
{
    open_probe();
    pthread_t thread = start_thread(checksum_while_it_changes, NULL);
    assert_eventually(ASK(counter, HOLDS_STARTED) == 1);
    strcpy(changing, "after!");
    join_thread(thread);
}

TEST(too_little_room_gives_enospc_and_the_length_needed)
{
    static const size_t sizes[] = {1, 3001, 10000, WINDOW + 1, MIB};
    static unsigned char back[MIB];
    static const unsigned char zeros[MIB];

    open_probe();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t room = sizes[i] - 1;

        memset(back, 0, sizeof back);
        REFUSED(ENOSPC, fill, sizes[i], back, &room);
        assert_int_equal(room, sizes[i]);
        assert_int_equal(ASK(last_put_errno), ENOSPC);
        require(memcmp(back, zeros, sizeof back) == 0);

        ASK(fill, sizes[i], back, &room);
        assert_int_equal(ASK(last_put_errno), 0);
        assert_pattern(back, sizes[i]);
    }
}

TEST(a_call_with_no_room_measures_the_output)
{
    size_t room = 0;

    open_probe();
    REFUSED(ENOSPC, fill, 100000, NULL, &room);
    assert_int_equal(room, 100000);
}

TEST(enospc_gives_the_length_needed_for_each_output)
{
    char roomy[8] = "";
    char tight[2] = "";
    size_t roomy_size = sizeof roomy;
    size_t tight_size = sizeof tight;

    open_probe();
    REFUSED(ENOSPC, swap, "12345", 5, roomy, &roomy_size, "123", 3, tight, &tight_size);
    assert_int_equal(roomy_size, 3);
    assert_int_equal(tight_size, 5);
    require(!roomy[0] && !tight[0]);
}

TEST(a_routine_that_fails_delivers_nothing)
{
    int empty = file_holding("", 0);
    int to = file_holding("", 0);
    char back[8] = "intact";
    size_t room = sizeof back;

    open_probe();
    REFUSED(EACCES, join, empty, "bytes", 5, empty, back, &room, to, -EACCES);
    assert_int_equal(room, 0);
    assert_string_equal(back, "intact");
    assert_file_holds(to, "", 0);
}

TEST(an_input_may_have_16_mib_and_no_more)
{
    unsigned char *bytes = new_pattern(LIMIT + 1);

    open_probe();
    assert_int_equal(ASK(checksum, bytes, LIMIT), checksum_of(bytes, LIMIT));
    REFUSED(E2BIG, checksum, bytes, LIMIT + 1);
    REFUSED(E2BIG, checksum, bytes, (1UL << 32) + 1);
    REFUSED(E2BIG, checksum, bytes, SIZE_MAX);
    /* The sum of these two wraps round to 1. */
    REFUSED(E2BIG, swap, bytes, 2, NULL, &(size_t){0}, bytes, SIZE_MAX, NULL, &(size_t){0});
    assert_alive();
    free(bytes);
}

TEST(an_output_may_have_16_mib_and_no_more)
{
    unsigned char *back = calloc(2, LIMIT);
    size_t room = 2 * LIMIT;

    open_probe();
    ASK(fill, LIMIT, back, &room);
    assert_int_equal(room, LIMIT);
    assert_pattern(back, LIMIT);
    room = 2 * LIMIT;
    REFUSED(E2BIG, fill, LIMIT + 1, back, &room);
    assert_int_equal(room, 0);
    free(back);
}

TEST(room_past_the_limit_is_harmless)
{
    static const size_t rooms[] = {LIMIT + 1, 1UL << 32, SIZE_MAX};
    unsigned char back[10];

    open_probe();
    for (size_t i = 0; i < COUNT(rooms); i++) {
        size_t room = rooms[i];

        ASK(fill, sizeof back, back, &room);
        assert_int_equal(room, sizeof back);
    }
}

TEST(the_limit_counts_inputs_files_and_outputs_together)
{
    unsigned char *bytes = new_pattern(LIMIT);
    int half = file_of_pattern(LIMIT / 2 + 1);
    int to = file_holding("", 0);

    open_probe();
    ASK(echo, bytes, LIMIT / 2, bytes, &(size_t){LIMIT});
    REFUSED(E2BIG, echo, bytes, LIMIT / 2 + 1, bytes, &(size_t){LIMIT});
    REFUSED(E2BIG, copy_file, half, to);
    assert_file_holds(to, "", 0);
    require(lseek(half, 0, SEEK_SET) == 0);
    REFUSED(E2BIG, join, half, bytes, LIMIT / 2, to, bytes, &(size_t){LIMIT}, to, 0);
    assert_alive();
    free(bytes);
}

TEST(a_routine_that_reserves_its_outputs_loses_nothing_to_a_retry)
{
    static unsigned char first[5000];
    static unsigned char second[5000];
    size_t first_size = sizeof first;
    size_t second_size = 10;

    open_probe();
    REFUSED(ENOSPC, take_ticket, 4000, first, &first_size, second, &second_size);
    require(first_size == 4000 && second_size == 4000);
    assert_int_equal(ASK(take_ticket, 4000, first, &first_size, second, &second_size), 1);
    require(first_size == 4000 && second_size == 2000);
    assert_pattern(first, first_size);
    assert_pattern(second, second_size);

    first_size = second_size = LIMIT;
    REFUSED(E2BIG, take_ticket, LIMIT / 2 + 1, first, &first_size, second, &second_size);
    assert_int_equal(ASK(take_ticket, 0, first, &first_size, second, &second_size), 2);
}

TEST(a_routine_learns_the_room_that_is_left_in_an_output)
{
    char back[100];

    open_probe();
    assert_int_equal(ASK(room_after, 0, back, &(size_t){sizeof back}), 100);
    assert_int_equal(ASK(room_after, 30, back, &(size_t){sizeof back}), 70);
    assert_int_equal(ASK(room_after, 0, NULL, &(size_t){0}), 0);
    assert_int_equal(ASK(room_after, 30, back, &(size_t){SIZE_MAX}), LIMIT - 30);
}
