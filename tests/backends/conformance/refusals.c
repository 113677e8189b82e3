/* The name of the last call that the sandbox refused. */
#include "support/fixture.h"

#include "doomed.h"

#include <stdio.h>
#include <string.h>

#define WORDS "; the last call that the sandbox refused was "
#define PATH  "/etc/passwd", 11

static void assert_refused_call(const char *name)
{
    assert_error_mentions(WORDS);
    assert_string_equal(strstr(privcall_error(), WORDS) + strlen(WORDS), name);
}

static void assert_no_refused_call(void)
{
    require(strstr(privcall_error(), "refused") == NULL);
}

TEST(a_routine_that_fails_names_the_last_refused_call_and_none_of_its_arguments)
{
    static const char *const names[] = {
        [TO_OPEN] = "openat",
        [TO_FOPEN] = "openat",
        [TO_SOCKET] = "socket",
        [TO_FORK] = "fork",
        [TO_START_THREAD] = "pthread_create",
        [TO_START_C11_THREAD] = "thrd_create",
        [TO_EXEC] = "execve",
    };
    char whole[200];

    open_probe();
    for (size_t what = 0; what < COUNT(names); what++) {
        if (names[what] == NULL)
            continue;
        REFUSED(EDOM, attempt_and_give, (int)what, PATH, -EDOM);
        require(snprintf(whole, sizeof whole,
                         "probe_attempt_and_give: the routine failed: %s" WORDS "%s",
                         strerror(EDOM), names[what]) > 0);
        assert_string_equal(privcall_error(), whole);
    }
}

TEST(the_number_of_an_unknown_system_call_stays_in_the_vault, COMMON)
{
    open_probe();
    REFUSED(ENOSYS, system_call, 123456, 0, 0, 0, 0, 0);
    assert_refused_call("one with an unknown number");
}

TEST(a_refusal_belongs_to_its_own_call)
{
    open_probe();
    ASK(attempt_and_give, TO_OPEN, PATH, 0);
    REFUSED(EACCES, give, -EACCES);
    assert_no_refused_call();
    REFUSED(EACCES, attempt_and_give, TO_OPEN, PATH, -EACCES);
    REFUSED(EACCES, give, -EACCES);
    assert_no_refused_call();
    ASK(attempt_and_give, TO_OPEN, PATH, 0);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_no_refused_call();
}

TEST(a_refusal_in_inline_assembly_belongs_to_its_own_call)
{
    open_probe();
    REFUSED(EDOM, refuse_inline_and_give, -EDOM);
    assert_refused_call("fchdir");
    ASK(refuse_inline_and_give, 0);
    REFUSED(EACCES, give, -EACCES);
    assert_no_refused_call();
    assert_ok(privcall_lock(vault));
    ASK(refuse_inline_and_give, 0);
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_no_refused_call();
}

TEST(a_vault_that_dies_names_the_last_refused_call)
{
    static const int ways[] = {BY_SEGV, BY_ABORT, BY_EXIT, BY_STACK_OVERFLOW};

    open_probe_with(OPTIONS(.flags = PRIVCALL_RESTART));
    assert_ok(privcall_lock(vault));
    for (size_t i = 0; i < COUNT(ways); i++) {
        REFUSED(EOWNERDEAD, attempt_and_crash, TO_FOPEN, PATH, ways[i]);
        assert_refused_call("openat");
        REFUSED(EACCES, give, -EACCES);
        assert_no_refused_call();
    }
}

TEST(a_routine_without_arguments_names_its_refused_call_in_a_child_too)
{
    open_probe();
    assert_ok(privcall_lock(vault));
    ASK(set_empty_result, -EINVAL);
    IN_CHILD () {
        for (int round = 0; round < 3; round++) {
            REFUSED(EINVAL, fail_empty);
            assert_error_mentions("no arguments" WORDS "fchdir");
        }
    }
}

TEST(a_refusal_is_only_an_errno_to_a_routine_that_blocks_every_signal)
{
    open_probe();
    REFUSED(EACCES, open_without_signals);
    assert_refused_call("openat");
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_error_mentions("SIGSEGV");
}

TEST(a_vault_that_dies_as_it_starts_names_the_last_refused_call)
{
    assert_fails(EOWNERDEAD, privcall_open(&vault, &doomed_image, NULL));
    assert_refused_call("openat");
    open_probe();
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_no_refused_call();
}
