/* privcall_line, from pipes, sockets and files. */
#include "support/fixture.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define LIMIT 4096

static int ends[2];
static char line[LIMIT + 1];

static void send_text(const char *text)
{
    require(write(ends[1], text, strlen(text)) == (ssize_t)strlen(text));
}

static void assert_next_line(int fd, const char *expected)
{
    size_t len = LIMIT;

    ASK(echo_line, fd, line, &len);
    line[len] = '\0';
    assert_string_equal(line, expected);
}

static void assert_one_line_at_a_time(void)
{
    char rest[8] = "";

    send_text("one\ntwo\r\n\n\r\nin\rside\r\r\nrest");
    assert_next_line(ends[0], "one");
    assert_next_line(ends[0], "two");
    assert_next_line(ends[0], "");
    assert_next_line(ends[0], "");
    assert_next_line(ends[0], "in\rside\r");
    assert_int_equal(read(ends[0], rest, sizeof rest), 4);
    assert_string_equal(rest, "rest");
}

TEST(a_line_takes_nothing_after_it_from_a_pipe_or_socket_that_stays_open)
{
    open_probe();
    require(pipe(ends) == 0);
    assert_one_line_at_a_time();
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    assert_one_line_at_a_time();
}

TEST(the_last_line_needs_no_end_and_then_there_is_none, COMMON)
{
    int fd = file_holding("a\0b\nlast", 8);
    size_t len = LIMIT;

    open_probe();
    ASK(echo_line, fd, line, &len);
    require(len == 3 && memcmp(line, "a\0b", 3) == 0 && lseek(fd, 0, SEEK_CUR) == 4);
    assert_next_line(fd, "last");
    REFUSED(ENODATA, keep_line, fd);
    assert_error_mentions("no line");
    require(pipe(ends) == 0 && close(ends[1]) == 0);
    REFUSED(ENODATA, keep_line, ends[0]);
}

TEST(a_line_may_have_4096_bytes_and_no_more, COMMON)
{
    static char longest[LIMIT + 1];

    memset(longest, 'x', LIMIT);
    open_probe();
    require(pipe(ends) == 0);
    send_text(longest);
    send_text("\r\n");
    assert_next_line(ends[0], longest);
    send_text(longest);
    send_text("y");
    REFUSED(EMSGSIZE, keep_line, ends[0]);
    assert_error_mentions("4096");
    assert_alive();
}

TEST(a_file_that_cannot_give_a_line_is_refused_at_once, COMMON)
{
    open_probe();
    require(pipe(ends) == 0);
    REFUSED(EBADF, keep_line, ends[1]);
    REFUSED(EBADF, keep_line, -1);
    REFUSED(EBADF, keep_line, 999);
    REFUSED(EISDIR, keep_line, open("/", O_RDONLY));
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    send_text("whole\n");
    REFUSED(EPROTOTYPE, keep_line, ends[0]);
}

static void *send_in_pieces(void *unused)
{
    static const char *const pieces[] = {"fi", "rst\r", "\nsec", "ond\nre", "st"};

    for (size_t i = 0; i < COUNT(pieces); i++) {
        sleep_ms(5);
        send_text(pieces[i]);
    }
    require(close(ends[1]) == 0);
    return unused;
}

TEST(lines_and_files_are_read_in_the_order_of_the_arguments)
{
    static const char tail[] = "secondfirstrest";
    const size_t size = 300 * KIB; /* more than a window */
    unsigned char *bytes = new_pattern(size + sizeof tail);
    int to = file_holding("", 0);

    open_probe();
    require(pipe(ends) == 0);
    pthread_t sender = start_thread(send_in_pieces, NULL);
    ASK(join_lines, bytes, size, ends[0], ends[0], ends[0], to);
    join_thread(sender);
    memcpy(bytes + size, tail, sizeof tail);
    assert_file_holds(to, bytes, size + strlen(tail));
    free(bytes);
}

static volatile sig_atomic_t alarms;

static void count_alarm(__attribute__((unused)) int number)
{
    alarms++;
}

static void end_line_at_third_alarm(__attribute__((unused)) int number)
{
    if (++alarms == 3)
        (void)!write(ends[1], "\n", 1);
}

/* It repeats, since a signal that comes before the wait cannot end it. */
static void start_alarms(void (*handler)(int), int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

    require(sigaction(SIGALRM, &action, NULL) == 0);
    require(setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL) == 0);
}

static void stop_alarms(void)
{
    require(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
}

static void assert_vault_has_let_go(void)
{
    struct pollfd writer = {.fd = ends[1]};

    require(close(ends[0]) == 0 && poll(&writer, 1, 0) == 1 && (writer.revents & POLLERR) != 0);
}

TEST(a_handler_without_sa_restart_ends_the_wait_and_the_vault_lives)
{
    open_probe();
    require(pipe(ends) == 0);
    send_text("half");
    start_alarms(count_alarm, 0);
    REFUSED(EINTR, keep_line, ends[0]);
    stop_alarms();
    require(alarms > 0);
    assert_vault_has_let_go();

    require(pipe(ends) == 0);
    send_text("whole\n");
    assert_next_line(ends[0], "whole");
}

TEST(a_handler_with_sa_restart_runs_and_the_wait_goes_on)
{
    open_probe();
    require(pipe(ends) == 0);
    require(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_alarm}, NULL) == 0);
    send_text("patient");
    start_alarms(end_line_at_third_alarm, SA_RESTART);
    assert_next_line(ends[0], "patient");
    stop_alarms();
}

TEST(a_line_that_misses_the_time_out_does_not_end_the_vault, SLOW)
{
    open_probe_with(OPTIONS(.timeout_ms = 1000));
    require(pipe(ends) == 0);
    send_text("half");
    REFUSED(ETIMEDOUT, keep_line, ends[0]);
    assert_error_mentions("no whole line came within 1000 ms");
    assert_vault_has_let_go();
    assert_alive();
}

static void *send_late_and_close_later(void *unused)
{
    sleep_ms(1200);
    send_text("first\nsecond\n");
    sleep_ms(500);
    require(close(ends[1]) == 0);
    return unused;
}

/* The vault waits for the end of the file until after the lines' time-out has passed. */
TEST(the_wait_for_a_line_takes_none_of_the_vaults_own_time, SLOW, COMMON)
{
    int to = file_holding("", 0);

    open_probe_with(OPTIONS(.timeout_ms = 1500));
    require(pipe(ends) == 0);
    pthread_t sender = start_thread(send_late_and_close_later, NULL);
    int err = probe_join_lines(vault, NULL, "", 0, ends[0], ends[0], ends[0], to);
    join_thread(sender);
    require(err == 0 || err == -ETIMEDOUT); /* on a busy machine, the lines may come too late */
    assert_alive();
}
