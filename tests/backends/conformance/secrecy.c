/* Where a secret must not be. Each search is also shown to find an unprotected copy. */
#include "support/fixture.h"
#include "support/proc.h"
#include "support/secret.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

static unsigned char unprotected[200 * KIB];

static void open_with_secret(void)
{
    choose_secret();
    open_probe();
    ASK(load_secret, pipe_with_secret(), EVERYWHERE);
    assert_ok(privcall_lock(vault));
}

/* On pkey the program cannot open its own memory at all, and so not find the control there. */
static void assert_proc_shows(bool is_there)
{
    if (is_on_pkey())
        require(open("/proc/self/mem", O_RDONLY) == -1 && errno == EACCES);
    else
        require(secret_is_in_process(getpid()) == is_there);
}

static void assert_only_a_control_is_found(void)
{
    require(!secret_is_in_own_memory());
    assert_proc_shows(false);
    spell_secret(unprotected, SECRET_SIZE);
    require(secret_is_in_own_memory());
    assert_proc_shows(true);
    explicit_bzero(unprotected, SECRET_SIZE);
}

TEST(a_secret_from_a_file_is_nowhere_in_the_program)
{
    open_with_secret();
    assert_only_a_control_is_found();
}

TEST(a_secret_is_nowhere_in_a_forked_child)
{
    open_with_secret();
    IN_CHILD () {
        assert_alive();
        assert_only_a_control_is_found();
    }
}

TEST(a_secret_is_nowhere_in_the_program_after_a_crash_or_close)
{
    open_with_secret();
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_only_a_control_is_found();
    close_vault();
    assert_only_a_control_is_found();
}

TEST(a_secret_written_to_a_file_is_nowhere_in_the_program)
{
    int ends[2];

    open_with_secret();
    require(pipe(ends) == 0);
    ASK(save_secret, ends[1]);
    assert_pipe_gives_secret(ends[0]);
    assert_only_a_control_is_found();
}

TEST(a_line_and_a_stream_are_nowhere_in_the_program)
{
    int ends[2];

    choose_secret();
    open_probe();
    require(pipe(ends) == 0);
    assert_int_equal(ASK(keep_line, pipe_with_secret()), SECRET_SIZE);
    ASK(save_line, ends[1], SECRET_SIZE);
    assert_pipe_gives_secret(ends[0]);
    assert_int_equal(ASK(copy_stream, pipe_with_secret(), ends[1], 4096, 0), SECRET_SIZE);
    assert_pipe_gives_secret(ends[0]);
    assert_only_a_control_is_found();
}

TEST(a_text_that_the_routine_does_not_return_is_nowhere_in_the_program, COMMON)
{
    choose_secret();
    open_probe();
    ASK(say_and_give, pipe_with_secret(), 0);
    REFUSED(EACCES, say_and_give, pipe_with_secret(), -EACCES);
    REFUSED(EINVAL, fail_with, EINVAL, "", 0);
    assert_only_a_control_is_found();
}

static int stalled[2];

static void *read_the_stalled_pipe(void *unused)
{
    ASK(load_secret, stalled[0], EVERYWHERE);
    return unused;
}

TEST(a_file_is_nowhere_in_the_program_while_another_thread_sends_it)
{
    choose_secret();
    open_probe();
    require(pipe(stalled) == 0);
    require(splice(pipe_with_secret(), NULL, stalled[1], NULL, SECRET_SIZE, 0) == SECRET_SIZE);
    pthread_t thread = start_thread(read_the_stalled_pipe, NULL);
    assert_eventually(poll(&(struct pollfd){stalled[0], POLLIN, 0}, 1, 0) == 0);
    assert_only_a_control_is_found();
    close(stalled[1]);
    join_thread(thread);
}

TEST(the_output_of_a_failed_call_is_nowhere_in_the_program)
{
    open_with_secret();
    REFUSED(EACCES, tell_secret, unprotected, &(size_t){SECRET_SIZE}, -EACCES);
    REFUSED(ENOSPC, tell_secret, unprotected, &(size_t){SECRET_SIZE - 1}, 0);
    assert_only_a_control_is_found();
}

TEST(a_vaults_addresses_give_nothing_to_a_load_or_a_system_call)
{
    int ends[2];

    open_with_secret();
    require(pipe(ends) == 0);
    spell_secret(unprotected, SECRET_SIZE);
    for (int place = 0; place <= PLACE_COUNT; place++) {
        bool is_control = place == PLACE_COUNT;
        int64_t address = is_control ? (int64_t)unprotected : ASK(address_of, place);
        unsigned char copy[SECRET_SIZE] = {0};

        if (syscall(SYS_write, ends[1], address, sizeof copy) > 0)
            require(read(ends[0], copy, sizeof copy) > 0);
        assert_int_equal(secret_is_in(copy, sizeof copy), is_control);
        assert_int_equal(secret_is_in_pages(address, SECRET_SIZE), is_control);
    }
}

/* The program's own copy is the control. Its stack is its own business: it held the bytes. */
static void assert_no_other_copy(void)
{
    require(secret_is_in_own_memory_off_the_stack());
    explicit_bzero(unprotected, sizeof unprotected);
    require(!secret_is_in_own_memory_off_the_stack());
}

static void spell_throughout(size_t size)
{
    for (size_t at = 0; at + SECRET_SIZE <= size; at += SECRET_SIZE)
        spell_secret(unprotected + at, SECRET_SIZE);
}

static void *search_during_the_call(void *unused)
{
    assert_eventually(secret_is_in_own_memory_off_the_stack());
    ASK(meet, 2);
    return unused;
}

TEST(the_search_finds_an_argument_in_the_shared_pages_while_a_thread_waits)
{
    unsigned char on_stack[SECRET_SIZE];

    choose_secret();
    open_probe();
    pthread_t searcher = start_thread(search_during_the_call, NULL);
    spell_secret(on_stack, sizeof on_stack);
    ASK(meet_holding, 2, on_stack, sizeof on_stack);
    join_thread(searcher);
    require(!secret_is_in_own_memory_off_the_stack());
}

TEST(buffers_are_wiped_from_the_shared_pages)
{
    static const size_t sizes[] = {SECRET_SIZE, 5000, sizeof unprotected};

    open_with_secret();
    for (size_t i = 0; i < COUNT(sizes); i++) {
        spell_throughout(sizes[i]);
        ASK(checksum, unprotected, sizes[i]);
        assert_no_other_copy();
        spell_throughout(sizes[i]);
        ASK(echo, unprotected, sizes[i], unprotected, &(size_t){sizes[i]});
        assert_no_other_copy();
    }
    ASK(tell_secret, unprotected, &(size_t){SECRET_SIZE}, 0);
    assert_no_other_copy();
}

TEST(integers_and_results_are_wiped_from_the_shared_pages)
{
    volatile int64_t number;

    open_with_secret();
    spell_secret(&number, sizeof number);
    require(ASK(give, number) == number);
    ASK(digits, 0, 0, 0, 0, 0, number);
    spell_throughout(SECRET_SIZE);
    assert_no_other_copy();
}

TEST(the_arguments_of_a_failed_call_are_wiped_from_the_shared_pages)
{
    open_with_secret();
    spell_throughout(5000);
    REFUSED(EPERM, setup_take, unprotected, 5000);
    assert_no_other_copy();
    spell_throughout(5000);
    REFUSED(ENOSPC, echo, unprotected, 5000, NULL, &(size_t){0});
    assert_no_other_copy();
    spell_throughout(5000);
    REFUSED(EOWNERDEAD, attempt, TO_ABORT, unprotected, 5000);
    assert_no_other_copy();
}

/* Whether the secret is in any core file, after the vault or else the program has crashed. */
static bool secret_is_dumped(bool by_vault, bool with_control)
{
    bool found = false;
    glob_t cores;
    pid_t child;

    /* A program that has had a vault on pkey dumps no core at all, so its control has none. */
    bool has_vault = !(is_on_pkey() && with_control);
    IN_BACKGROUND (child) {
        allow_core_dumps();
        if (has_vault) {
            open_probe();
            ASK(load_secret, pipe_with_secret(), EVERYWHERE);
        }
        if (by_vault)
            REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
        if (with_control)
            spell_secret(unprotected, SECRET_SIZE);
        dump_core();
    }
    if (is_on_pkey() && has_vault) {
        assert_int_equal(wait_status(child), SIGQUIT);
        return glob("*", 0, NULL, &cores) != GLOB_NOMATCH;
    }
    assert_dumped_core(child);
    require(glob("*", 0, NULL, &cores) == 0);
    for (size_t i = 0; i < cores.gl_pathc; i++) {
        found |= secret_is_in_file(cores.gl_pathv[i]);
        require(unlink(cores.gl_pathv[i]) == 0);
    }
    globfree(&cores);
    return found;
}

TEST(a_secret_is_in_no_core_dump, CORE_DUMP)
{
    choose_secret();
    require(chdir(scratch_folder()) == 0);
    require(!secret_is_dumped(false, false));
    require(!secret_is_dumped(true, false));
    require(secret_is_dumped(false, true));
}
