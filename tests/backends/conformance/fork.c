/* fork and exec. */
#include "support/fixture.h"

#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>

TEST(fork_gives_the_child_its_own_copy)
{
    atomic_bool *parent_has_changed = shared_memory(sizeof *parent_has_changed);
    pid_t child;

    open_probe();
    ASK(set, 1);
    IN_BACKGROUND (child) {
        assert_eventually(*parent_has_changed);
        assert_int_equal(ASK(get), 1);
        ASK(set, 3);
        assert_string_equal(privcall_backend(vault), backend_under_test());
    }
    ASK(set, 2);
    *parent_has_changed = true;
    assert_passed(child);
    assert_int_equal(ASK(get), 2);
}

TEST(a_forked_copy_has_files_threads_and_forks_of_its_own)
{
    open_probe();
    assert_fully_working();
    IN_CHILD ()
        assert_fully_working();
}

TEST(a_forked_copy_may_close_or_crash_alone)
{
    open_probe();
    IN_CHILD ()
        close_vault();
    IN_CHILD () {
        REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
        close_vault();
        open_probe();
        assert_alive();
    }
    assert_alive();
}

TEST(closing_a_forked_copy_leaves_shared_variables_to_the_others)
{
    open_probe();
    ASK(add_shared, 1);
    IN_CHILD () {
        IN_CHILD ()
            close_vault();
        close_vault();
    }
    assert_int_equal(ASK(add_shared, 0), 101);
}

TEST(a_forked_copy_outlives_the_parents_vault)
{
    atomic_bool *is_closed = shared_memory(sizeof *is_closed);
    pid_t child;

    open_probe();
    IN_BACKGROUND (child) {
        assert_eventually(*is_closed);
        sleep_ms(100);
        assert_int_equal(ASK(add_shared, 0), 100);
        assert_fully_working();
    }
    close_vault();
    *is_closed = true;
    assert_passed(child);
}

TEST(forking_with_a_dead_vault_gives_the_child_a_dead_one)
{
    open_probe();
    REFUSED(EOWNERDEAD, crash, BY_ABORT, 0);
    IN_CHILD () {
        assert_dead();
        close_vault();
    }
}

TEST(fork_waits_for_calls_in_other_threads)
{
    open_probe();
    pthread_t thread = start_slow_call();
    IN_CHILD ()
        assert_int_equal(ASK(counter, HOLDS_FINISHED), 1);
    join_thread(thread);
}

static void *bump_and_fork(void *unused)
{
    for (int i = 0; i < 200; i++) {
        int64_t bumped = ASK(bump);

        if (i % 40 == 0) {
            IN_CHILD ()
                require(ASK(bump) > bumped);
        }
    }
    return unused;
}

TEST(threads_may_fork_at_once_while_others_hold_a_mutex_in_the_vault)
{
    open_probe();
    run_threads(4, bump_and_fork);
    assert_int_equal(ASK(get), 4 * 200);
}

static void assert_fork_counts(int prepared, int as_parent, int as_child)
{
    assert_int_equal(ASK(counter, FORKS_PREPARED), prepared);
    assert_int_equal(ASK(counter, FORKS_AS_PARENT), as_parent);
    assert_int_equal(ASK(counter, FORKS_AS_CHILD), as_child);
}

TEST(atfork_handlers_run_in_the_vault)
{
    open_probe();
    ASK(watch_forks);
    IN_CHILD ()
        assert_fork_counts(1, 0, 1);
    assert_fork_counts(1, 1, 0);
}

TEST(atexit_handlers_run_when_a_forked_copy_closes)
{
    open_probe();
    IN_CHILD () {
        ASK(bump_shared_at_exit);
        assert_int_equal(ASK(add_shared, 0), 100);
        close_vault();
    }
    assert_int_equal(ASK(add_shared, 0), 101);
}

TEST(a_shared_variable_is_one_across_all_forks)
{
    pid_t children[4];

    open_probe();
    assert_int_equal(ASK(add_shared, 1), 101);
    for (size_t i = 0; i < COUNT(children); i++) {
        IN_BACKGROUND (children[i]) {
            IN_CHILD ()
                ASK(add_shared, 1000);
            for (int n = 0; n < 100; n++)
                ASK(add_shared, 1);
        }
    }
    for (size_t i = 0; i < COUNT(children); i++)
        assert_passed(children[i]);
    assert_int_equal(ASK(add_shared, 0), 101 + COUNT(children) * 1100);
    close_vault();

    open_probe();
    assert_int_equal(ASK(add_shared, 0), 100);
}

TEST(a_forked_copy_has_its_own_identity_and_random_bytes)
{
    int64_t *childs = shared_memory(2 * sizeof *childs);

    open_probe();
    int64_t identity = ASK(identity);
    ASK(draw_random);
    IN_CHILD () {
        childs[0] = ASK(identity);
        childs[1] = ASK(draw_random);
    }
    assert_int_equal(ASK(identity), identity);
    assert_int_not_equal(childs[0], identity);
    assert_int_not_equal(childs[1], ASK(draw_random));
}

static void assert_has_no_vault(void)
{
    assert_dead();
    assert_fails(EOWNERDEAD, privcall_lock(vault));
    close_vault();
}

TEST(the_no_fork_flag_gives_children_no_vault_and_makes_no_copy)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_NO_FORK));
    ASK(watch_forks);
    IN_CHILD () {
        assert_has_no_vault();
        open_probe();
        assert_alive();
    }
    assert_fork_counts(0, 0, 0);
}

static void *hold_for_ever(void *unused)
{
    ASK(hold, UINT32_MAX);
    return unused;
}

TEST(the_no_fork_flag_spares_fork_the_wait_for_other_threads)
{
    IN_CHILD () {
        open_probe_with(OPTIONS(.flags = PRIVCALL_NO_FORK));
        start_thread(hold_for_ever, NULL);
        assert_eventually(ASK(counter, HOLDS_STARTED) == 1);
        IN_CHILD ()
            assert_has_no_vault();
    }
}

TEST(a_fork_that_skips_the_handlers_gives_the_child_no_vault)
{
    open_probe();
    assert_alive();
    pid_t child = _Fork();
    if (child == 0) {
        IN_CHILD ()
            assert_has_no_vault();
        assert_has_no_vault();
        _exit(PASSED);
    }
    assert_passed(child);
    assert_alive();
}

TEST(a_program_with_a_vault_can_spawn_and_exec)
{
    char *const command[] = {"/bin/sh", "-c", "exit 42", NULL};
    pid_t child;

    open_probe();
    require(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    assert_passed(child);
    IN_CHILD () {
        execl("/no/such/program", "missing", (char *)NULL);
        assert_alive();
        require(execv(command[0], command) == 0);
    }
    assert_alive();
}

static bool early_handler_calls;

static void *call_once(__attribute__((unused)) void *unused)
{
    assert_alive();
    return NULL;
}

static void wait_for_a_call(void)
{
    if (early_handler_calls)
        join_thread(start_thread(call_once, NULL));
}

static void register_before_the_library(void)
{
    pthread_atfork(wait_for_a_call, NULL, NULL);
}

__attribute__((used, section(".preinit_array"))) static void (*const register_early)(void) =
    register_before_the_library;

static void *sleep_for_ever(void *unused)
{
    while (pause() != 0)
        continue;
    return unused;
}

TEST(an_earlier_fork_handler_that_waits_for_a_childs_first_call_is_no_deadlock, SLOW)
{
    open_probe_with(OPTIONS(.flags = PRIVCALL_STATELESS));
    assert_ok(privcall_lock(vault));
    IN_CHILD () {
        start_thread(sleep_for_ever, NULL);
        early_handler_calls = true;
        IN_CHILD ()
            assert_alive();
    }
}

TEST(an_earlier_fork_handler_that_waits_for_a_call_is_no_deadlock, SLOW)
{
    open_probe();
    early_handler_calls = true;
    IN_CHILD () {
        assert_alive();
    }
    assert_alive();
}
