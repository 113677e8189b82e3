/* /dev/urandom and /dev/random, the only paths that a vault can open. */
#include "support/fixture.h"

#include <fcntl.h>
#include <string.h>

#define TEXT(text) text, strlen(text)

static const char *const devices[] = {"/dev/urandom", "/dev/random"};

TEST(the_random_device_opens_and_reads_in_every_way)
{
    open_probe();
    for (size_t i = 0; i < COUNT(devices); i++) {
        for (int how = 0; how < WAYS_TO_OPEN; how++) {
            int fd = (int)ASK(open_path, how, TEXT(devices[i]), O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

            ASK(inspect_device, TEXT(devices[i]), fd, 1);
            assert_int_not_equal(ASK(read_fd, fd, 8), ASK(read_fd, fd, 8));
            ASK(close_fd, fd);
        }
        for (int how = 0; how < WAYS_TO_STREAM; how++) {
            int fd = (int)ASK(open_stream, how, TEXT(devices[i]), TEXT("rbe"));

            ASK(inspect_device, TEXT(devices[i]), fd, 1);
            assert_int_not_equal(ASK(read_stream), ASK(read_stream));
            assert_int_not_equal(ASK(read_fd, fd, 8), ASK(read_fd, fd, 8));
        }
    }
}

TEST(an_open_random_stream_is_fresh_in_each_child)
{
    int64_t *childs = shared_memory(sizeof *childs);

    open_probe();
    for (int how = 0; how < WAYS_TO_STREAM; how++) {
        ASK(open_stream, how, TEXT("/dev/urandom"), TEXT("r"));
        ASK(read_stream);
        IN_CHILD ()
            *childs = ASK(read_stream);
        assert_int_not_equal(*childs, ASK(read_stream));
    }
}

TEST(the_open_random_device_is_fresh_after_each_restart)
{
    int64_t drawn[2][2];

    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    int fd = (int)ASK(open_path, 0, TEXT("/dev/urandom"), O_RDONLY);
    ASK(open_stream, WITH_OWN_BUFFER, TEXT("/dev/urandom"), TEXT("r"));
    ASK(read_stream);
    assert_ok(privcall_lock(vault));
    for (int life = 0; life < 2; life++) {
        drawn[life][0] = ASK(read_stream);
        drawn[life][1] = ASK(read_fd, fd, 8);
        REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    }
    assert_int_not_equal(drawn[0][0], drawn[1][0]);
    assert_int_not_equal(drawn[0][1], drawn[1][1]);
}

TEST(no_other_path_opens_and_the_random_device_takes_no_writes)
{
    static const char *const others[] = {"/dev/null", "/dev/zero", "/dev/../dev/urandom", "/dev",
                                         "/proc/self/maps"};

    open_probe();
    for (size_t i = 0; i < COUNT(others); i++) {
        require(open(others[i], O_RDONLY) >= 0);
        for (int how = 0; how < WAYS_TO_OPEN; how++)
            REFUSED(EACCES, open_path, how, TEXT(others[i]), O_RDONLY);
        REFUSED(EACCES, open_stream, BY_FOPEN, TEXT(others[i]), TEXT("r"));
        REFUSED(EACCES, open_stream, BY_FOPEN64, TEXT(others[i]), TEXT("r"));
    }
    REFUSED(EACCES, open_path, 0, TEXT("/dev/urandom2"), O_RDONLY);
    REFUSED(EACCES, open_path, 0, TEXT("/dev/urandom"), O_RDWR);
    REFUSED(EACCES, open_path, 0, TEXT("/dev/urandom"), O_WRONLY);
    REFUSED(EACCES, open_stream, BY_FOPEN, TEXT("/dev/urandom"), TEXT("r+"));
    REFUSED(EACCES, open_stream, BY_FOPEN, TEXT("/dev/urandom"), TEXT("w"));
}
