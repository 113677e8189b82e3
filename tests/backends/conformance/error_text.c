/* privcall_fail(). */
#include "support/fixture.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define PREFIX "probe_fail_with: the routine failed: "

static void assert_text_becomes(const char *text, const char *shown)
{
    REFUSED(EDOM, fail_with, EDOM, text, strlen(text));
    require(strncmp(privcall_error(), PREFIX, strlen(PREFIX)) == 0);
    assert_string_equal(privcall_error() + strlen(PREFIX), shown);
}

TEST(a_routines_text_reaches_the_caller_with_its_errno, COMMON)
{
    open_probe();
    assert_text_becomes("line 3 has no key", "line 3 has no key");
    assert_text_becomes("100%s %n", "100%s %n");
    assert_text_becomes("", strerror(EDOM));
    REFUSED(EINVAL, fail_with_number, 42);
    assert_string_equal(privcall_error(), "probe_fail_with_number: the routine failed: <42>");
}

TEST(a_code_that_is_no_errno_still_fails_the_call, COMMON)
{
    open_probe();
    REFUSED(EDOM, fail_with, -EDOM, "text", 4);
    REFUSED(EIO, fail_with, 0, "text", 4);
    REFUSED(EIO, fail_with, 4096, "text", 4);
    REFUSED(EIO, fail_with, INT32_MIN, "text", 4);
    assert_error_mentions(": text");
}

TEST(a_routines_text_is_cut_to_200_bytes_of_printable_utf_8, COMMON)
{
    char text[1000] = "";
    char shown[201] = "";

    open_probe();
    assert_text_becomes("a\nb\033[2J\x7f", "a?b?[2J?");
    assert_text_becomes("cl\u00e9 \u9375 \U0001f511", "cl\u00e9 \u9375 \U0001f511");
    /* A C1 control, both raw and encoded; an overlong LF; a surrogate; a code past the last. */
    assert_text_becomes("\x9b \xc2\x9b \xc0\x8a \xed\xa0\x80 \xf4\x90\x80\x80", "? ?? ?? ??? ????");
    memset(text, 'x', sizeof text - 1);
    memset(shown, 'x', sizeof shown - 1);
    assert_text_becomes(text, shown);
    text[199] = '\xc3';
    text[200] = '\xa9';
    shown[199] = '?';
    assert_text_becomes(text, shown);
}

TEST(a_text_belongs_to_the_result_that_it_came_with, COMMON)
{
    open_probe();
    REFUSED(EINVAL, say_and_give, file_holding("first", 5), -EINVAL);
    assert_error_mentions("first");
    REFUSED(EINVAL, give, -EINVAL);
    assert_error_mentions(strerror(EINVAL));

    ASK(say_and_give, file_holding("second", 6), 0);
    REFUSED(EINVAL, give, -EINVAL);
    assert_error_mentions(strerror(EINVAL));
    REFUSED(EACCES, say_and_give, file_holding("third", 5), -EACCES);
    assert_error_mentions(strerror(EACCES));
}

TEST(a_routine_without_arguments_has_a_text_for_each_call_alone)
{
    open_probe();
    assert_ok(privcall_lock(vault));
    for (int round = 0; round < 20; round++) {
        ASK(set_empty_result, -EINVAL);
        REFUSED(EINVAL, fail_empty);
        assert_error_mentions("probe_fail_empty: the routine failed: no arguments");
        ASK(set_empty_result, 0);
        ASK(fail_empty);
        ASK(set_empty_result, -ENOENT);
        REFUSED(ENOENT, fail_empty);
        assert_string_equal(privcall_error(),
                            "probe_fail_empty: the routine failed: No such file or directory");
    }
}

static void *fail_with_own_numbers(void *unused)
{
    static atomic_int next;
    char wanted[32];

    for (int i = 0; i < 200; i++) {
        int number = next++;
        REFUSED(EINVAL, fail_with_number, number);
        require(snprintf(wanted, sizeof wanted, "<%d>", number) > 0);
        assert_error_mentions(wanted);
    }
    return unused;
}

TEST(each_thread_gets_the_text_of_its_own_call)
{
    open_probe();
    run_threads(4, fail_with_own_numbers);
}
