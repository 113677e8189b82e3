/* privcall_stream and privcall_stream_out. */
#include "support/fixture.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

static int ends[2];

TEST(a_stream_arrives_whole_in_pieces_of_any_size, COMMON)
{
    static const struct {
        size_t size;
        uint32_t piece;
    } cases[] = {{0, 16}, {5, 1}, {4096, 4096}, {4097, 4096}, {16 * MIB + 1, 100000}};

    open_probe();
    for (size_t i = 0; i < COUNT(cases); i++) {
        unsigned char *bytes = new_pattern(cases[i].size);
        int to = file_holding("", 0);
        assert_int_equal(
            ASK(copy_stream, file_holding(bytes, cases[i].size), to, cases[i].piece, 0),
            cases[i].size);
        assert_file_holds(to, bytes, cases[i].size);
        free(bytes);
    }
}

TEST(a_stream_passes_an_offset_of_4_gib)
{
    const off_t start = 4096 * (off_t)MIB - 100 * KIB;
    int from = file_holding("", 0);
    int to = file_holding("", 0);
    char last[4] = "";

    require(pwrite(from, "end", 3, start + 200 * KIB) == 3);
    require(lseek(from, start, SEEK_SET) == start && lseek(to, start, SEEK_SET) == start);
    open_probe();
    assert_int_equal(ASK(copy_stream, from, to, 64 * KIB, 0), 200 * KIB + 3);
    require(pread(to, last, sizeof last, start + 200 * KIB) == 3);
    assert_string_equal(last, "end");
}

static int answers[2];

static void *copy_between_pipes(void *unused)
{
    assert_int_equal(ASK(copy_stream, ends[0], answers[1], 4, 0), 6);
    return unused;
}

TEST(each_piece_leaves_before_the_next_has_come)
{
    char piece[8] = "";

    open_probe();
    require(pipe2(ends, O_NONBLOCK) == 0 && pipe(answers) == 0);
    pthread_t copier = start_thread(copy_between_pipes, NULL);
    require(write(ends[1], "ab", 2) == 2);
    sleep_ms(10);
    require(write(ends[1], "cdef", 4) == 4);
    assert_int_equal(read(answers[0], piece, sizeof piece), 4);
    assert_string_equal(piece, "abcd");
    assert_alive();
    require(close(ends[1]) == 0);
    join_thread(copier);
    assert_int_equal(read(answers[0], piece, sizeof piece), 2);
}

static void *close_soon(void *unused)
{
    sleep_ms(50);
    require(close(ends[1]) == 0);
    return unused;
}

TEST(fork_waits_for_the_end_of_a_stream, COMMON)
{
    char piece[8];

    open_probe();
    require(pipe(ends) == 0 && pipe(answers) == 0 && write(ends[1], "abcdef", 6) == 6);
    pthread_t copier = start_thread(copy_between_pipes, NULL);
    assert_int_equal(read(answers[0], piece, sizeof piece), 4);
    pthread_t closer = start_thread(close_soon, NULL);
    IN_CHILD () {
        require(poll(&(struct pollfd){answers[0], POLLIN, 0}, 1, 0) == 1);
        assert_alive();
    }
    join_thread(closer);
    join_thread(copier);
}

TEST(a_failure_half_way_leaves_what_was_written_and_read)
{
    int from = file_holding("0123456789", 10);
    int to = file_holding("", 0);

    open_probe();
    REFUSED(EBADMSG, copy_stream, from, to, 2, 5);
    assert_error_mentions("byte 5 is bad");
    assert_file_holds(to, "012345", 6);
    assert_int_equal(lseek(from, 0, SEEK_CUR), 6);
}

TEST(a_failed_read_or_write_fails_the_call_even_if_the_routine_ignores_it)
{
    int to = file_holding("", 0);
    int64_t out = 0;
    size_t len = sizeof out;

    open_probe();
    REFUSED(EISDIR, copy_carelessly, open("/", O_RDONLY), to, &out, &len);
    assert_error_mentions("cannot read");
    assert_file_holds(to, "", 0);
    require(len == 0 && out == 0);

    require(pipe(ends) == 0 && close(ends[0]) == 0);
    len = sizeof out;
    REFUSED(EPIPE, copy_carelessly, file_holding("x", 1), ends[1], &out, &len);
    assert_error_mentions("cannot write");
    assert_int_equal(ASK(copy_stream, file_holding("x", 1), to, 1, 0), 1);
}
