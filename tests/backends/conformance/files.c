/* privcall_file and privcall_file_out. */
#include "support/fixture.h"
#include "support/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* More than a pipe holds, so that each side has to wait for the other. */
#define PIPED (300 * KIB)

static int ends[2];

static uint32_t pattern_checksum(size_t start, size_t size)
{
    unsigned char *bytes = new_pattern(start + size);
    uint32_t sum = checksum_of(bytes + start, size);

    free(bytes);
    return sum;
}

TEST(files_of_every_size_arrive_whole)
{
    static const size_t sizes[] = {0, 1, 4095, 4096, 4097, 64 * KIB, MIB + 1, 16 * MIB};

    open_probe();
    for (size_t i = 0; i < COUNT(sizes); i++)
        assert_int_equal(ASK(file_checksum, file_of_pattern(sizes[i])),
                         pattern_checksum(0, sizes[i]));
}

TEST(a_file_past_16_mib_or_without_end_gives_e2big)
{
    static char endless[64 * KIB];
    pid_t writer;

    require(pipe(ends) == 0);
    IN_BACKGROUND (writer) {
        while (write(ends[1], endless, sizeof endless) > 0)
            continue;
    }
    open_probe();
    REFUSED(E2BIG, file_checksum, ends[0]);
    require(kill(writer, SIGKILL) == 0);
    REFUSED(E2BIG, file_checksum, file_of_pattern(16 * MIB + 1));
    REFUSED(E2BIG, fill_file, 16 * MIB + 1, file_holding("", 0));
    assert_alive();
}

TEST(a_file_is_read_from_its_offset_to_its_end)
{
    int fd = file_of_pattern(5000);

    open_probe();
    require(lseek(fd, 1234, SEEK_SET) == 1234);
    assert_int_equal(ASK(file_checksum, fd), pattern_checksum(1234, 5000 - 1234));
    assert_int_equal(lseek(fd, 0, SEEK_CUR), 5000);
}

TEST(a_file_is_written_at_its_offset)
{
    int fd = file_holding("0123456789", 10);

    open_probe();
    require(lseek(fd, 2, SEEK_SET) == 2);
    ASK(copy_file, file_holding("abc", 3), fd);
    ASK(copy_file, file_holding("de", 2), fd);
    assert_file_holds(fd, "01abcde789", 10);
}

TEST(every_argument_type_works_in_one_call)
{
    int to = file_holding("", 0);
    char back[16] = "";
    size_t room = sizeof back;

    open_probe();
    assert_int_equal(
        ASK(join, file_holding("one ", 4), "two ", 4, file_holding("three", 5), back, &room, to, 9),
        9);
    assert_int_equal(room, 13);
    assert_string_equal(back, "one two three");
    assert_file_holds(to, "one two three", 13);
}

/* Starts a child that pauses, so that the vault meets an empty or a full pipe, and then acts. */
static pid_t start_peer(int vault_end, int flags, void (*act)(int fd))
{
    pid_t peer;

    require(pipe(ends) == 0 && fcntl(ends[vault_end], F_SETFL, flags) == 0);
    IN_BACKGROUND (peer) {
        close(ends[vault_end]);
        sleep_ms(200);
        act(ends[!vault_end]);
    }
    close(ends[!vault_end]);
    return peer;
}

static void write_in_two_goes(int fd)
{
    unsigned char *bytes = new_pattern(PIPED);

    require(write(fd, bytes, 10) == 10);
    sleep_ms(100);
    require(write(fd, bytes + 10, PIPED - 10) == PIPED - 10);
    free(bytes);
}

static void read_it_all(int fd)
{
    static unsigned char bytes[PIPED + 1];
    size_t size = 0;

    for (ssize_t more; (more = read(fd, bytes + size, sizeof bytes - size)) > 0;)
        size += more;
    assert_int_equal(size, PIPED);
    assert_pattern(bytes, PIPED);
}

static void assert_reads_a_pipe(int flags)
{
    pid_t writer = start_peer(0, flags, write_in_two_goes);

    open_probe();
    assert_int_equal(ASK(file_checksum, ends[0]), pattern_checksum(0, PIPED));
    assert_int_equal(fcntl(ends[0], F_GETFL) & O_NONBLOCK, flags);
    assert_passed(writer);
}

static void assert_writes_a_pipe(int flags)
{
    pid_t reader = start_peer(1, flags, read_it_all);

    open_probe();
    ASK(fill_file, PIPED, ends[1]);
    close(ends[1]);
    assert_passed(reader); /* it sees the end only if the vault has let go too */
}

TEST(a_pipe_is_read_to_its_end)
{
    assert_reads_a_pipe(0);
}

TEST(a_non_blocking_pipe_is_read_to_its_end)
{
    assert_reads_a_pipe(O_NONBLOCK);
}

TEST(a_pipe_takes_more_output_than_it_holds)
{
    assert_writes_a_pipe(0);
}

TEST(a_non_blocking_pipe_takes_more_output_than_it_holds)
{
    assert_writes_a_pipe(O_NONBLOCK);
}

TEST(a_socket_serves_as_a_file)
{
    char back[4] = "";

    open_probe();
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    require(write(ends[1], "abc", 3) == 3 && shutdown(ends[1], SHUT_WR) == 0);
    ASK(copy_file, ends[0], ends[0]);
    require(read(ends[1], back, 3) == 3);
    assert_string_equal(back, "abc");
}

TEST(a_bad_descriptor_gives_ebadf)
{
    int good = file_holding("abc", 3);

    open_probe();
    require(pipe(ends) == 0);
    REFUSED(EBADF, file_checksum, -1);
    REFUSED(EBADF, file_checksum, 900);
    REFUSED(EBADF, copy_file, good, 900);
    REFUSED(EBADF, file_checksum, ends[1]);
    REFUSED(EBADF, fill_file, 1, ends[0]);
    assert_int_equal(ASK(file_checksum, file_holding("new", 3)), checksum_of("new", 3));
}

TEST(a_descriptor_that_was_just_closed_gives_ebadf)
{
    open_probe();
    /* Its number is the one that any descriptor of the library's own would get. */
    int closed = file_holding("abc", 3);
    close(closed);
    REFUSED(EBADF, file_checksum, closed);
    REFUSED(EBADF, fill_file, 1, closed);
    assert_alive();
}

TEST(a_failed_read_or_write_gives_its_errno)
{
    int sealed = memfd_create("sealed", MFD_ALLOW_SEALING);

    require(fcntl(sealed, F_ADD_SEALS, F_SEAL_WRITE) == 0);
    open_probe();
    REFUSED(EISDIR, file_checksum, open("/", O_RDONLY));
    REFUSED(EPERM, fill_file, 10, sealed);
    assert_alive();
}

TEST(a_closed_reader_gives_epipe_and_no_sigpipe)
{
    sigset_t pending;

    require(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    open_probe();
    require(pipe(ends) == 0 && close(ends[0]) == 0);
    REFUSED(EPIPE, fill_file, 10, ends[1]);
    assert_alive();
    require(sigpending(&pending) == 0 && !sigismember(&pending, SIGPIPE));
}

TEST(a_refused_call_keeps_no_file_open)
{
    char byte;

    open_probe();
    require(pipe2(ends, O_NONBLOCK) == 0);
    REFUSED(EISDIR, copy_file, open("/", O_RDONLY), ends[1]);
    close(ends[1]);
    assert_eventually(read(ends[0], &byte, 1) == 0);
}

TEST(thousands_of_file_calls_leak_no_descriptor)
{
    int fd = file_holding("", 0);

    open_probe();
    size_t before = count_entries("/proc/self/fd");
    for (int i = 0; i < 1500; i++)
        ASK(copy_file, fd, fd);
    assert_int_equal(count_entries("/proc/self/fd"), before);
}
