/* Low resource limits give errors, never a death or a hang. */
#include "backends/process/helper.h"
#include "backends/process/pretend_swap.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static void assert_works_or_explains(int outcome)
{
    require(outcome == 0 || (outcome < 0 && privcall_error()[0]));
}

/* Everything that takes a resource, whether or not there is any left. */
static void try_everything(int file)
{
    assert_works_or_explains(privcall_lock(vault));
    assert_works_or_explains(probe_file_checksum(vault, NULL, file));
    assert_works_or_explains(probe_use_heap(vault, NULL, 4, MIB));
    pid_t child = fork();
    if (child == 0) {
        assert_works_or_explains(probe_file_checksum(vault, NULL, file));
        close_vault();
        _exit(PASSED);
    }
    if (child > 0)
        assert_passed(child);
    assert_alive();
}

/* Without a new descriptor, since the limit may allow none. */
static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 64; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void assert_no_shared_pages(pid_t pid)
{
    for (const struct mapping *mapping = mappings_of(pid); mapping->size; mapping++)
        assert_null(strstr(mapping->name, "memfd:privcall"));
}

static bool opens_under(int resource, rlim_t limit)
{
    int *outcome = shared_memory(sizeof *outcome);
    int file = file_holding("abc", 3);
    int descriptors = count_descriptors();
    pid_t child;

    IN_BACKGROUND (child) {
        set_limit(resource, limit);
        *outcome = privcall_open(&vault, &probe_image, OPTIONS(.flags = PRIVCALL_RESTART));
        assert_works_or_explains(*outcome);
        if (*outcome == 0)
            try_everything(file);
        close_vault();
        assert_int_equal(count_descriptors(), descriptors);
        require(raise(SIGSTOP) == 0);
    }
    require(waitid(P_PID, child, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT) == 0);
    if (!has_ended(child))
        assert_no_shared_pages(child);
    require(kill(child, SIGCONT) == 0);
    assert_passed(child);
    close(file);
    return *outcome == 0;
}

/* Raises the limit from one that is too low, through each point of failure, to one that does. */
static void sweep(int resource, rlim_t lowest, rlim_t step, unsigned steps)
{
    mark_offspring();
    require(!opens_under(resource, lowest));
    for (unsigned i = 1; i < steps; i++)
        opens_under(resource, lowest + i * step);
    require(opens_under(resource, lowest + steps * step));
    assert_eventually(count_offspring() == 0);
}

static rlim_t own_size(void)
{
    return strtoul(status_of(getpid(), "VmSize"), NULL, 10) * KIB;
}

TEST(a_low_descriptor_limit_gives_an_error, SLOW)
{
    sweep(RLIMIT_NOFILE, 0, 1, 32);
}

TEST(a_low_process_limit_gives_an_error, SLOW)
{
    mark_offspring();
    require(geteuid() != 0 && !opens_under(RLIMIT_NPROC, 0));
    /* The limit counts all of the user's threads, so where opening starts to work is unknown. */
    for (rlim_t limit = 1; limit < 24; limit++)
        opens_under(RLIMIT_NPROC, limit);
    assert_eventually(count_offspring() == 0);
}

TEST(a_low_locked_memory_limit_gives_an_error_where_there_is_swap, SLOW)
{
    pretend_swap();
    sweep(RLIMIT_MEMLOCK, 0, 32 * KIB, 48);
}

TEST(a_low_file_size_limit_gives_an_error_and_no_sigxfsz, SLOW)
{
    sweep(RLIMIT_FSIZE, 4 * KIB, 2 * MIB, 32);
}

TEST(a_low_address_space_limit_gives_an_error, SLOW)
{
    sweep(RLIMIT_AS, own_size() + 64 * KIB, 4 * MIB, 64);
}

TEST(a_low_stack_limit_leaves_routines_their_stack, SLOW)
{
    set_limit(RLIMIT_STACK, 128 * KIB);
    open_probe();
    ASK(use_stack, 200 * KIB);
}

TEST(limits_lowered_after_opening_leave_the_vault_working)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_NPROC, RLIMIT_FSIZE, RLIMIT_AS};
    int file = file_holding("abc", 3);

    mark_offspring();
    for (size_t i = 0; i < COUNT(resources); i++) {
        IN_CHILD () {
            open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
            set_limit(resources[i], resources[i] == RLIMIT_AS ? own_size() + 64 * KIB : 0);
            try_everything(file);
            close_vault();
        }
    }
    assert_eventually(count_offspring() == 0);
}

TEST(a_fork_that_fails_leaves_no_copy_behind)
{
    mark_offspring();
    open_probe();
    size_t before = count_offspring();
    set_limit(RLIMIT_NPROC, 0);
    assert_errno(EAGAIN, fork());
    assert_eventually(count_offspring() == before);
    assert_alive();
}

TEST(output_past_the_file_size_limit_gives_efbig)
{
    int fd = file_holding("", 0);

    set_limit(RLIMIT_FSIZE, 64 * MIB);
    open_probe();
    require(lseek(fd, 64 * MIB, SEEK_SET) > 0);
    REFUSED(EFBIG, fill_file, 1, fd);
    assert_alive();
}

static long peak_kib(pid_t pid)
{
    return strtol(status_of(pid, "VmHWM"), NULL, 10);
}

TEST(a_stream_takes_no_memory_for_its_size_as_a_file_does)
{
    int from = file_holding("", 0);

    require(ftruncate(from, 256 * MIB) == 0);
    stay_on_one_core();
    open_probe();
    pid_t helper = helper_pid();
    long before = peak_kib(helper);
    assert_int_equal(ASK(copy_stream, from, open("/dev/null", O_WRONLY), 64 * KIB, 0), 256 * MIB);
    assert_in_range(peak_kib(helper), 1, before + 2048);
    ASK(file_checksum, file_of_pattern(6 * MIB));
    require(peak_kib(helper) > before + 2048);
}
