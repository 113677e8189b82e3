/* A vault leaves its program's signals, children and descriptors alone, and survives its habits. */
#include "backends/process/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <termios.h>

#define REUSED_DESCRIPTORS 64

TEST(the_program_sees_no_child_and_no_sigchld, SLOW)
{
    assert_children_undisturbed();
}

TEST(a_subreaper_sees_no_child_and_no_sigchld, SLOW)
{
    int is_subreaper = 0;

    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    assert_children_undisturbed();
    require(prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper);
}

TEST(a_program_that_ignores_sigchld_can_have_a_vault, SLOW)
{
    require(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
    open_probe();
    require(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
    assert_fully_working();
}

static atomic_int signals_caught;

static void catch_signal(__attribute__((unused)) int signal)
{
    signals_caught++;
}

struct settings {
    char text[2048];
};

static struct settings current_settings(void)
{
    static const char *const fields[] = {"SigBlk",       "SigIgn",  "SigCgt",     "SigPnd",
                                         "ShdPnd",       "Threads", "NoNewPrivs", "Seccomp",
                                         "Cpus_allowed", "Umask",   "VmLck"};
    struct settings settings = {0};
    FILE *text = fmemopen(settings.text, sizeof settings.text, "w");

    require(text);
    for (size_t i = 0; i < COUNT(fields); i++)
        require(fprintf(text, "%s %s; ", fields[i], status_of(getpid(), fields[i])) > 0);
    for (int fd = 0; fd < 1024; fd++)
        require(fcntl(fd, F_GETFD) < 0 || fprintf(text, "fd %d; ", fd) > 0);
    require(fprintf(text, "dumpable %d", prctl(PR_GET_DUMPABLE)) > 0 && fclose(text) == 0);
    return settings;
}

#define assert_unchanged(before)                                                                   \
    do {                                                                                           \
        struct settings now = current_settings();                                                  \
        assert_string_equal(now.text, (before).text);                                              \
    } while (0)

TEST(signal_settings_descriptors_and_affinity_stay_as_they_were)
{
    int fd = file_holding("", 0);
    sigset_t blocked;

    require(sigemptyset(&blocked) == 0 && sigaddset(&blocked, SIGUSR2) == 0);
    require(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0 && raise(SIGUSR2) == 0);
    require(signal(SIGUSR1, catch_signal) != SIG_ERR && signal(SIGHUP, SIG_IGN) != SIG_ERR);
    struct settings before = current_settings();

    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART, .timeout_ms = PATIENCE_MS));
    assert_unchanged(before);
    assert_ok(privcall_lock(vault));
    ASK(copy_file, fd, fd);
    for (int i = 0; i < 20000; i++)
        ASK(answer);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_alive();
    assert_unchanged(before);

    require(sigwait(&blocked, &(int){0}) == 0);
    before = current_settings();
    IN_CHILD ()
        assert_unchanged(before);
    close_vault();
    assert_unchanged(before);
    require(signal(SIGUSR1, SIG_DFL) == catch_signal && signals_caught == 0);
}

static bool has_no_writer(int fd)
{
    struct pollfd end = {.fd = fd};

    return poll(&end, 1, 0) == 1 && (end.revents & POLLHUP);
}

TEST(the_helper_keeps_no_inherited_descriptor_open)
{
    static const int numbers[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, 20, 1000};
    int log = dup(STDERR_FILENO);
    int ends[2];

    require(pipe(ends) == 0);
    for (size_t i = 0; i < COUNT(numbers); i++)
        require(dup2(ends[1], numbers[i]) >= 0);
    open_probe();
    require(!has_no_writer(ends[0]) && close(ends[1]) == 0);
    for (size_t i = 0; i < COUNT(numbers); i++)
        require(dup2(log, numbers[i]) >= 0);
    assert_eventually(has_no_writer(ends[0]));
}

TEST(a_program_without_stdin_stdout_and_stderr_can_have_a_vault)
{
    IN_CHILD () {
        closefrom(0);
        open_probe();
        for (int fd = 0; fd < 3; fd++)
            assert_errno(EBADF, fcntl(fd, F_GETFD));
        assert_fully_working();
    }
}

TEST(signals_to_the_process_group_spare_the_helper)
{
    static const int signals[] = {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGTSTP, SIGUSR1};

    open_probe_with(OPTIONS(.timeout_ms = PATIENCE_MS));
    require(getpgrp() == getpid());
    for (size_t i = 0; i < COUNT(signals); i++)
        require(signal(signals[i], catch_signal) != SIG_ERR && kill(0, signals[i]) == 0);
    assert_int_equal(signals_caught, COUNT(signals));
    sleep_ms(100);
    assert_fully_working();
}

/* A background process that kept the terminal would get EIO from reading it. */
TEST(the_helper_reads_a_password_from_the_programs_terminal)
{
    int keyboard = posix_openpt(O_RDWR | O_NOCTTY);

    require(keyboard >= 0 && unlockpt(keyboard) == 0);
    IN_CHILD () {
        require(setsid() > 0);
        int terminal = open(ptsname(keyboard), O_RDWR);
        require(terminal >= 0 && tcgetsid(terminal) == getpid());
        open_probe_with(OPTIONS(.timeout_ms = PATIENCE_MS));
        assert_int_not_equal(getpgid(helper_pid()), getpgrp());
        require(write(keyboard, "sesame\n\4", 8) == 8);
        assert_int_equal(ASK(file_checksum, terminal), ASK(checksum, "sesame\n", 7));
        assert_int_equal(tcgetsid(terminal), getpid());
    }
}

static bool reports_a_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGTRAP || signal == SIGSYS;
}

TEST(no_catchable_signal_but_a_fault_ends_the_helper)
{
    open_probe_with(OPTIONS(.timeout_ms = PATIENCE_MS));
    call_side_by_side();
    pid_t helper = helper_pid();
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        bool is_libcs_own = signal > SIGSYS && signal < SIGRTMIN;

        if (signal != SIGKILL && signal != SIGSTOP && !is_libcs_own && !reports_a_crash(signal))
            require(kill(helper, signal) == 0);
    }
    sleep_ms(100);
    assert_fully_working();
}

TEST(a_vault_survives_daemonising)
{
    atomic_bool *has_worked = shared_memory(sizeof *has_worked);

    mark_offspring();
    pid_t starter = start_child();
    if (starter == 0) {
        open_probe();
        ASK(set, 5);
        require(daemon(0, 1) == 0);
        alarm(PATIENCE_MS / 1000); /* it has left the group that the harness ends */
        sleep_ms(200);
        assert_int_equal(ASK(get), 5);
        assert_fully_working();
        *has_worked = true;
        _exit(0);
    }
    assert_int_equal(wait_status(starter), 0);
    assert_eventually(count_offspring() == 0);
    require(*has_worked);
}

TEST(a_vault_survives_closing_every_descriptor_and_reusing_the_numbers)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    assert_fully_working();
    closefrom(3);
    int bystander = file_holding("untouched", 9);
    for (int fd = bystander + 1; fd < REUSED_DESCRIPTORS; fd++)
        require(dup(bystander) == fd);

    sleep_ms(100);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_fully_working();
    close_vault();
    for (int fd = bystander; fd < REUSED_DESCRIPTORS; fd++) {
        assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
        assert_file_holds(fd, "untouched", 9);
    }
}

TEST(a_file_call_leaves_the_programs_record_locks_in_place)
{
    struct flock whole = {.l_type = F_WRLCK};
    int fd = file_holding("locked", 6);

    open_probe();
    require(fcntl(fd, F_SETLK, &whole) == 0);
    ASK(file_checksum, fd);
    IN_CHILD ()
        require(fcntl(fd, F_GETLK, &whole) == 0 && whole.l_type == F_WRLCK);
}

TEST(a_device_serves_as_a_file)
{
    open_probe();
    assert_int_equal(ASK(copy_file, open("/dev/null", O_RDONLY), open("/dev/null", O_WRONLY)), 0);
    ASK(fill_file, 10, open("/dev/null", O_WRONLY));
    REFUSED(ENOSPC, fill_file, 10, open("/dev/full", O_WRONLY));
}

static bool some_call_leaves_a_thread_yielding(void)
{
    for (int i = 0; i < 200; i++) {
        assert_alive();
        for (size_t lane = 0; lane < PC_MAX_LANES; lane++)
            if (own_channel()->slots[lane].state == PC_SLOT_YIELDING)
                return true;
    }
    return false;
}

TEST(the_helper_yields_only_to_a_pinned_caller_and_then_sleeps)
{
    cpu_set_t cpus;

    open_probe();
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    require(CPU_COUNT(&cpus) == 1 || !some_call_leaves_a_thread_yielding());
    stay_on_one_core();
    assert_eventually(some_call_leaves_a_thread_yielding());
    for (size_t lane = 0; lane < PC_MAX_LANES; lane++)
        assert_eventually(own_channel()->slots[lane].state == PC_SLOT_ASLEEP);
    assert_alive();
}

TEST(a_program_pinned_to_one_core_can_have_a_vault)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0);
    open_probe();
    for (int i = 0; i < 5000; i++)
        assert_alive();
    assert_fully_working();
}
