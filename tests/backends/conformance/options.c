/* struct privcall_options and the environment. */
#include "support/fixture.h"

#include "abi/image.h"
#include "other.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void assert_open_fails(int code, const struct privcall_options *options)
{
    struct privcall_vault *opened = (struct privcall_vault *)&opened;

    assert_fails(code, privcall_open(&opened, &probe_image, options));
    assert_null(opened);
}

static void set_variable(const char *name, const char *value)
{
    backend_under_test();
    require((value ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

static void assert_opens_on(const char *expected, const char *backends)
{
    assert_ok(privcall_open(&vault, &probe_image, OPTIONS(.backends = backends)));
    assert_string_equal(privcall_backend(vault), expected);
    assert_alive();
    close_vault();
}

TEST(the_default_back_end_is_process)
{
    set_variable("PRIVCALL_BACKEND", NULL);
    assert_opens_on("process", NULL);
}

TEST(the_back_end_field_beats_the_environment)
{
    set_variable("PRIVCALL_BACKEND", "nonsense");
    assert_open_fails(EINVAL, NULL);
    assert_error_mentions("nonsense");
    assert_opens_on(backend_under_test(), backend_under_test());
}

TEST(a_list_gives_the_first_back_end_that_works)
{
    bool has_ring = privcall_open(&vault, &probe_image, OPTIONS(.backends = "ring")) == 0;
    const char *best = has_ring ? "ring" : "process";

    require(has_ring || !vault); /* a back end named alone is never traded for another */
    if (has_ring)
        assert_string_equal(privcall_backend(vault), "ring");
    else
        assert_error_mentions("ring");
    close_vault();
    assert_opens_on("process", "process,ring");
    assert_opens_on(best, "ring,process");
    set_variable("PRIVCALL_BACKEND", "ring,process");
    assert_opens_on(best, NULL);
}

TEST(an_unknown_back_end_gives_einval_wherever_it_is_listed)
{
    static const char *const lists[] = {"nonsense",         "proc", "processes", "nonsense,process",
                                        "process,nonsense", ","};
    static char endless[10000];

    for (size_t i = 0; i < COUNT(lists); i++)
        assert_open_fails(EINVAL, OPTIONS(.backends = lists[i]));
    memset(endless, 'x', sizeof endless - 1);
    assert_open_fails(EINVAL, OPTIONS(.backends = endless));
}

TEST(options_from_a_newer_header_work_while_the_new_fields_are_zero)
{
    struct {
        struct privcall_options known;
        unsigned char later[40];
    } grown = {.known.size = sizeof grown};

    open_probe_with(&grown.known);
    close_vault();
    grown.later[sizeof grown.later - 1] = 1;
    assert_open_fails(E2BIG, &grown.known);
}

TEST(options_that_are_too_small_give_einval)
{
    assert_open_fails(EINVAL, &(struct privcall_options){0});
    assert_open_fails(EINVAL, &(struct privcall_options){.size = sizeof(size_t) - 1});
}

TEST(an_unknown_flag_gives_einval)
{
    for (uint32_t flag = PRIVCALL_STATELESS << 1; flag; flag <<= 1)
        assert_open_fails(EINVAL, OPTIONS(.flags = flag));
}

TEST(both_risks_can_be_accepted_by_flag_or_environment)
{
    static const char *const values[] = {"swap", "code-gaps", "swap,code-gaps"};

    open_probe_with(OPTIONS(.flags = PRIVCALL_ACCEPT_SWAP | PRIVCALL_ACCEPT_CODE_GAPS));
    for (size_t i = 0; i < COUNT(values); i++) {
        close_vault();
        set_variable("PRIVCALL_ACCEPT", values[i]);
        if (is_on_pkey() && strstr(values[i], "code-gaps") == NULL)
            assert_open_fails(ENOTSUP, NULL);
        else
            open_probe();
    }
}

TEST(a_bad_value_in_the_environment_gives_einval_and_is_named)
{
    static const char *const settings[][2] = {
        {"PRIVCALL_TIMEOUT_MS", "soon"},
        {"PRIVCALL_TIMEOUT_MS", "-1"},
        {"PRIVCALL_TIMEOUT_MS", "10s"},
        {"PRIVCALL_TIMEOUT_MS", "4294967296"},
        {"PRIVCALL_TIMEOUT_MS", "18446744073709551617"},
        {"PRIVCALL_ACCEPT", "all"},
        {"PRIVCALL_ACCEPT", "swap,swa"},
    };

    for (size_t i = 0; i < COUNT(settings); i++) {
        set_variable(settings[i][0], settings[i][1]);
        assert_open_fails(EINVAL, NULL);
        assert_error_mentions(settings[i][0]);
        set_variable(settings[i][0], NULL);
    }
}

TEST(the_environment_sets_the_time_out, SLOW)
{
    set_variable("PRIVCALL_TIMEOUT_MS", "1000");
    open_probe_with(OPTIONS());
    REFUSED(ETIMEDOUT, spin);
}

TEST(the_time_out_field_beats_the_environment, SLOW)
{
    set_variable("PRIVCALL_TIMEOUT_MS", "1");
    open_probe_with(OPTIONS(.timeout_ms = UINT32_MAX));
    ASK(hold, 100);
}

TEST(options_need_not_outlive_the_open)
{
    struct privcall_options options = *OPTIONS(.flags = PRIVCALL_RESTART);
    char *name = strdup(backend_under_test());

    require(name);
    options.backends = name;
    open_probe_with(&options);
    explicit_bzero(name, strlen(name));
    explicit_bzero(&options, sizeof options);
    free(name);
    assert_ok(privcall_lock(vault));
    REFUSED(EOWNERDEAD, crash, BY_SEGV, 0);
    assert_alive();
    assert_string_equal(privcall_backend(vault), backend_under_test());
}

TEST(a_second_vault_is_separate_on_process_and_ebusy_elsewhere)
{
    struct privcall_vault *second;
    int64_t value;

    open_probe();
    ASK(set, 5);
    ASK(add_shared, 1);
    if (strcmp(backend_under_test(), "process") == 0) {
        assert_ok(privcall_open(&second, &probe_image, NULL));
        assert_ok(probe_get(second, &value));
        assert_int_equal(value, 0);
        assert_ok(probe_add_shared(second, &value, 0));
        assert_int_equal(value, 100);
        privcall_close(second);
    } else {
        assert_fails(EBUSY, privcall_open(&second, &other_image, NULL));
    }
    assert_int_equal(ASK(get), 5);
}

TEST(only_ring_needs_the_i386_flavour_and_it_says_how_to_ask_for_that)
{
    struct privcall_image *image = shared_memory(other_image.size);

    memcpy(image, &other_image, other_image.size);
    image->flavour_count = 1;
    if (strcmp(backend_under_test(), "ring") == 0) {
        assert_fails(ENOEXEC, privcall_open(&vault, image, NULL));
        assert_error_mentions("privcall build --ring");
    } else {
        open_image(image, NULL);
    }
}
