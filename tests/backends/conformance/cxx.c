/* A vault that is written in C++. */
#include "support/fixture.h"

#include "objects.h"

#include <string.h>

#define TEXT(text) text, strlen(text)
#define SECRET     "correct horse battery staple"

enum {
    CALM,
    THROWS_TEXT,
    THROWS_NUMBER,
    THROWS_BAD_ALLOC
};

static void open_objects(uint32_t flags)
{
    open_image(&objects_image, OPTIONS(.flags = flags));
    assert_ok(objects_store(vault, NULL, TEXT("secret"), TEXT(SECRET)));
    assert_ok(privcall_lock(vault));
}

static void *look_up_and_throw(void *unused)
{
    for (int round = 0; round < 3; round++) {
        char text[32] = "";

        assert_ok(objects_look_up(vault, NULL, TEXT("first"), text, &(size_t){sizeof text}));
        assert_string_equal(text, "constructed");
        assert_fails(ENOENT, objects_look_up(vault, NULL, TEXT("absent"), NULL, &(size_t){0}));
        assert_fails(ECANCELED, objects_throw_at_once(vault, NULL));
    }
    return unused;
}

static int64_t times_destroyed(void)
{
    int64_t count;

    assert_ok(objects_times_destroyed(vault, &count));
    return count;
}

TEST(cxx_has_constructors_its_library_and_exceptions_in_every_lane)
{
    open_objects(0);
    run_threads(4, look_up_and_throw);
    assert_int_equal(times_destroyed(), 4 * 3 * 2);
    close_vault();
}

TEST(cxx_takes_public_bytes)
{
    char out[8] = "";

    open_objects(0);
    assert_ok(objects_reverse(vault, NULL, TEXT("drawer"), out, &(size_t){sizeof out}));
    assert_string_equal(out, "reward");
}

TEST(an_exception_fails_its_call_and_tells_nothing)
{
    char out[64] = "";

    open_objects(0);
    for (int how = THROWS_TEXT; how <= THROWS_NUMBER; how++) {
        assert_fails(ECANCELED, objects_throw_up(vault, NULL, how, out, &(size_t){sizeof out}));
        assert_error_mentions("the routine threw a C++ exception");
        assert_null(strstr(privcall_error(), "horse"));
        assert_string_equal(out, "");
    }
    assert_fails(ENOMEM, objects_throw_up(vault, NULL, THROWS_BAD_ALLOC, out, &(size_t){64}));
    assert_int_equal(times_destroyed(), 3);
    assert_ok(objects_throw_up(vault, NULL, CALM, out, &(size_t){sizeof out}));
    assert_string_equal(out, SECRET);
}

TEST(cxx_works_in_a_child_and_its_globals_are_destroyed_at_close)
{
    open_objects(0);
    IN_CHILD () {
        look_up_and_throw(NULL);
        close_vault();
    }
    assert_int_equal(times_destroyed(), 3 * 2 + 1);
    look_up_and_throw(NULL);
}

TEST(cxx_works_after_a_restart)
{
    open_objects(PRIVCALL_RESTART);
    look_up_and_throw(NULL);
    assert_fails(EOWNERDEAD, objects_terminate(vault, NULL));
    assert_null(strstr(privcall_error(), "horse"));
    look_up_and_throw(NULL);
    assert_int_equal(privcall_restarts(vault), 1);
}

TEST(cxx_has_random_numbers_that_are_fresh_in_each_child)
{
    static const char *const tokens[] = {"default", "/dev/urandom"};
    int64_t *childs = shared_memory(sizeof *childs);
    int64_t own;

    open_objects(0);
    for (size_t i = 0; i < COUNT(tokens); i++) {
        IN_CHILD ()
            assert_ok(objects_draw(vault, childs, TEXT(tokens[i])));
        assert_ok(objects_draw(vault, &own, TEXT(tokens[i])));
        assert_int_not_equal(own, *childs);
    }
    assert_ok(objects_draw_from_stream(vault, &own));
    IN_CHILD ()
        assert_ok(objects_draw_from_stream(vault, childs));
    assert_ok(objects_draw_from_stream(vault, &own));
    assert_int_not_equal(own, *childs);
}
