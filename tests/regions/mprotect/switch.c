/* What holds only on mprotect, and the choice of a back end. None of it needs keys. */
#include "regions/probe.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static struct specimen shared;

static const char *backend_for(const char *backends)
{
    const struct privcall_options options = {.size = sizeof options, .backends = backends};
    struct privcall_region *region;

    if (privcall_region_create(&region, 1, PRIVCALL_REGION_READABLE, &options) != 0)
        return privcall_error();
    return privcall_region_backend(region);
}

TEST(the_default_is_mprotect_only_without_keys_and_options_outrank_the_environment)
{
    bool has_keys = pkey_alloc(0, 0) >= 0;

    require(unsetenv("PRIVCALL_REGION_BACKEND") == 0 && setenv("PRIVCALL_BACKEND", "smap", 1) == 0);
    assert_string_equal(backend_for(NULL), has_keys ? "pkey" : "mprotect");
    require(setenv("PRIVCALL_REGION_BACKEND", "pkey", 1) == 0);
    assert_string_equal(backend_for("mprotect"), "mprotect");
}

TEST(without_keys_pkey_falls_back_only_if_asked)
{
    struct privcall_region *region;

    refuse_system_call(SYS_pkey_alloc, EPERM);
    require(setenv("PRIVCALL_REGION_BACKEND", "pkey", 1) == 0);
    assert_int_equal(privcall_region_create(&region, 1, PRIVCALL_REGION_SECRET, NULL), -ENOTSUP);
    assert_memory_equal(privcall_error(), "pkey: ", 6);
    assert_string_equal(backend_for("pkey, mprotect"), "mprotect");
}

static void *expect_open(void *unused)
{
    assert_true(is_open(&shared));
    return unused;
}

TEST(mprotect_opens_a_region_to_all_threads)
{
    shared = make(PRIVCALL_REGION_SECRET);
    privcall_region_enter(shared.region);
    run_in_thread(expect_open, NULL);
}

TEST(mprotect_closes_at_the_last_leave_however_many_are_inside)
{
    struct specimen it = make(PRIVCALL_REGION_SECRET);

    for (int i = 0; i < 600; i++)
        privcall_region_enter(it.region);
    for (int i = 0; i < 599; i++)
        privcall_region_leave(it.region);
    assert_true(is_open(&it));
    privcall_region_leave(it.region);
    assert_false(is_open(&it));
}

TEST(overwriting_what_is_not_protected_cannot_keep_a_region_open)
{
    struct specimen it = make(PRIVCALL_REGION_SECRET);
    char *switch_state = it.data + 2 * PAGE;

    privcall_region_enter(it.region);
    require(switch_state[sizeof(pthread_mutex_t)] == 1);
    memset(switch_state, 0, PAGE);
    privcall_region_leave(it.region);
    assert_false(is_open(&it));
}

TEST(a_failed_enter_says_so_and_leaves_the_region_closed)
{
    struct specimen it = make(PRIVCALL_REGION_SECRET);

    refuse_system_call(SYS_mprotect, ENOMEM);
    errno = EDOM;
    assert_int_equal(privcall_region_enter(it.region), -ENOMEM);
    assert_int_equal(errno, EDOM);
    assert_string_equal(privcall_error(),
                        "mprotect cannot open the region: Cannot allocate memory");
    assert_false(is_open(&it));
}

TEST(a_failed_leave_says_so)
{
    struct specimen it = make(PRIVCALL_REGION_SECRET);

    privcall_region_enter(it.region);
    refuse_system_call(SYS_mprotect, ENOMEM);
    assert_int_equal(privcall_region_leave(it.region), -ENOMEM);
}

TEST(a_process_can_have_1024_regions)
{
    for (int i = 0; i < 1024; i++)
        assert_string_equal(backend_for(NULL), "mprotect");
    assert_non_null(strstr(backend_for(NULL), "can have 1024 regions"));
}
