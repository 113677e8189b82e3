/* The helpers behind the provider, on `process`: when they start, die and end. */
#include "backends/process/helper.h"
#include "user.h"

#include <openssl/pem.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define HELPERS   2 /* the vault and its standby */
#define MANY_KEYS 1500

static atomic_bool must_stop;

static void start(void)
{
    mark_offspring();
    start_providers();
}

static int64_t cpu_time_ns(pid_t pid)
{
    struct timespec time;
    clockid_t clock;

    require(clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Of the two, the one that works when the key is used. */
static pid_t active_helper(const struct linked *linked)
{
    assert_true(signs(linked));
    assert_eventually(count_offspring() == HELPERS);
    const pid_t *pids = offspring();
    int64_t lead = cpu_time_ns(pids[0]) - cpu_time_ns(pids[1]);
    for (int i = 0; i < 200; i++)
        assert_true(signs(linked));
    return cpu_time_ns(pids[0]) - cpu_time_ns(pids[1]) > lead ? pids[0] : pids[1];
}

static void end(pid_t helper)
{
    require(kill(helper, SIGKILL) == 0);
    assert_eventually(has_ended(helper));
}

TEST(helpers_start_with_the_first_link_and_serve_every_context)
{
    OSSL_LIB_CTX *second = OSSL_LIB_CTX_new();

    start();
    struct sample sample = make_sample("P-256");
    BIO *file = BIO_new_file(sample.path, "r");
    assert_true(signs_in(NULL, PEM_read_bio_PrivateKey(file, NULL, NULL, NULL), sample.plain));
    assert_int_equal(count_offspring(), 0);

    OSSL_PROVIDER *providers[] = {activate(second, "default"), activate(second, "privcall")};
    EVP_PKEY *in_second = read_link(second, sample.path);
    struct linked in_first = make_linked("P-256");
    assert_true(signs_in(second, in_second, sample.plain));
    assert_eventually(count_offspring() == HELPERS);
    EVP_PKEY_free(in_second);
    require(OSSL_PROVIDER_unload(providers[1]) && OSSL_PROVIDER_unload(providers[0]));
    OSSL_LIB_CTX_free(second);
    assert_true(signs(&in_first));
}

TEST(helpers_end_at_openssl_cleanup)
{
    mark_offspring();
    activate(NULL, "default");
    OSSL_PROVIDER *provider = activate(NULL, "privcall");
    struct linked linked = make_linked("P-256");

    assert_true(signs(&linked));
    EVP_PKEY_free(linked.key);
    require(OSSL_PROVIDER_unload(provider));
    OPENSSL_cleanup();
    assert_eventually(count_offspring() == 0);
    IN_CHILD ()
        assert_int_equal(count_offspring(), 1);
}

TEST(helpers_that_are_killed_cost_no_signature_and_no_file_is_read_again)
{
    struct linked keys[5];

    start();
    for (size_t count = 1; count <= COUNT(keys); count++) {
        keys[count - 1] = make_linked(count == 1 ? "RSA" : "P-256");
        require(unlink(keys[count - 1].sample.path) == 0);
        end(active_helper(&keys[count - 1]));
        for (size_t i = 0; i < count; i++)
            assert_true(signs(&keys[i]));
    }
}

TEST(helpers_that_are_stopped_cost_one_time_out)
{
    require(setenv("PRIVCALL_TIMEOUT_MS", "1500", 1) == 0);
    start();
    struct linked linked = make_linked("P-256");
    pid_t helper = active_helper(&linked);

    stop_process(helper);
    assert_false(signs(&linked));
    assert_error_says("1500 ms");
    assert_true(signs(&linked));
}

static void *sign_until_told(void *linked)
{
    while (!must_stop)
        require(signs(linked));
    return NULL;
}

TEST(helpers_that_are_killed_in_a_call_cost_no_signature)
{
    pthread_t threads[4];

    start();
    struct linked linked = make_linked("RSA");
    pid_t helper = active_helper(&linked);
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_create(&threads[i], NULL, sign_until_told, &linked) == 0);
    for (int64_t busy = cpu_time_ns(helper) + 20000000; cpu_time_ns(helper) < busy;)
        sleep_ms(1);
    end(helper);
    assert_true(signs(&linked));
    must_stop = true;
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_join(threads[i], NULL) == 0);
}

static void end_all(void)
{
    while (count_offspring() != 0)
        end(offspring()[0]);
}

TEST(helpers_that_are_all_killed_cost_no_signature_while_the_file_can_be_read)
{
    start();
    struct linked keys[] = {make_linked("P-256"), make_linked("RSA")};

    for (int round = 0; round < 3; round++) {
        end_all();
        assert_true(signs(&keys[0]) && signs(&keys[1]));
    }
}

TEST(helpers_that_are_all_killed_never_bring_in_another_key)
{
    start();
    struct linked old = make_linked("P-256");
    struct linked other = make_linked("P-256");
    char kept[sizeof old.sample.path + 8];

    require(snprintf(kept, sizeof kept, "%s.kept", old.sample.path) > 0);
    require(rename(old.sample.path, kept) == 0);
    end_all();
    assert_false(signs(&old));
    assert_error_says("the key file does not exist");

    require(link(other.sample.path, old.sample.path) == 0);
    assert_false(signs(&old));
    assert_error_says("now holds another key");
    assert_true(signs(&other));

    require(rename(kept, old.sample.path) == 0);
    assert_true(signs(&old));
}

TEST(helpers_are_replaced_at_a_fork_for_a_child_that_cannot_read_the_file)
{
    start();
    struct linked linked = make_linked("P-256");

    end_all();
    IN_CHILD () {
        require(unlink(linked.sample.path) == 0);
        assert_true(signs(&linked));
    }
}

TEST(helpers_get_a_key_at_a_later_fork_whose_file_was_away_at_the_first)
{
    start();
    struct linked keys[] = {make_linked("P-256"), make_linked("P-256")};
    char away[sizeof keys[0].sample.path + 8];

    require(snprintf(away, sizeof away, "%s.away", keys[0].sample.path) > 0);
    require(rename(keys[0].sample.path, away) == 0);
    end_all();
    IN_CHILD ()
        assert_true(signs(&keys[1]) && !signs(&keys[0]));
    require(rename(away, keys[0].sample.path) == 0);
    IN_CHILD () {
        require(unlink(keys[0].sample.path) == 0);
        assert_true(signs(&keys[0]));
    }
}

TEST(helpers_that_are_all_stopped_during_a_load_lose_no_key)
{
    require(setenv("PRIVCALL_TIMEOUT_MS", "1000", 1) == 0);
    start();
    struct linked linked = make_linked("P-256");
    struct sample other = make_sample("P-256");

    require(unlink(linked.sample.path) == 0);
    for (const pid_t *pid = offspring(); *pid; pid++)
        stop_process(*pid);
    for (int load = 0; load < 2; load++) {
        assert_null(read_link(NULL, other.path));
        assert_error_says("1000 ms");
    }
    for (const pid_t *pid = offspring(); *pid; pid++)
        (void)kill(*pid, SIGCONT);
    assert_true(signs(&linked));
}

TEST(helpers_do_not_start_for_a_child_that_only_frees_its_key)
{
    start();
    struct linked linked = make_linked("P-256");

    assert_true(signs(&linked));
    IN_CHILD () {
        size_t before = count_offspring();
        EVP_PKEY_free(linked.key);
        assert_int_equal(count_offspring(), before);
    }
}

static void *sign_with_both(void *keys)
{
    for (int i = 0; i < 20; i++)
        require(signs((struct linked *)keys + i % 2));
    return NULL;
}

TEST(helpers_that_are_all_killed_are_replaced_once_for_all_threads)
{
    start();
    struct linked keys[] = {make_linked("P-256"), make_linked("P-256")};
    pthread_t threads[4];

    end_all();
    for (size_t i = 0; i < COUNT(threads); i++)
        threads[i] = start_thread(sign_with_both, keys);
    for (size_t i = 0; i < COUNT(threads); i++)
        join_thread(threads[i]);
    assert_eventually(count_offspring() == HELPERS);
}

static void rotate_keys(int count)
{
    for (int i = 0; i < count; i++) {
        struct linked linked = make_linked("P-256");
        assert_true(signs(&linked));
        EVP_PKEY_free(linked.key);
        EVP_PKEY_free(linked.sample.plain);
    }
}

static long data_kib(pid_t pid)
{
    return strtol(status_of(pid, "VmData"), NULL, 10);
}

TEST(helpers_and_the_program_stay_flat_while_keys_rotate)
{
    stay_on_one_core();
    start();
    struct linked lasting = make_linked("P-256");
    rotate_keys(50);
    pid_t helper = active_helper(&lasting);
    long in_helper = data_kib(helper);
    long in_program = data_kib(getpid());
    size_t descriptors = count_entries("/proc/self/fd");

    rotate_keys(600);
    assert_int_equal(active_helper(&lasting), helper);
    assert_in_range(data_kib(helper), 1, in_helper + 128);
    assert_in_range(data_kib(getpid()), 1, in_program + 256);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

TEST(helpers_hold_any_number_of_keys_within_a_low_lock_limit)
{
    static EVP_PKEY *keys[MANY_KEYS];

    set_limit(RLIMIT_MEMLOCK, 4 << 20);
    stay_on_one_core();
    start();
    struct linked first = make_linked("P-256");
    pid_t helper = active_helper(&first);
    long before = data_kib(helper);

    for (size_t i = 0; i < MANY_KEYS; i++)
        require((keys[i] = read_link(NULL, first.sample.path)) != NULL);
    for (size_t i = 0; i < 2 * MANY_KEYS; i++)
        assert_true(signs_in(NULL, keys[i % MANY_KEYS], first.sample.plain));
    assert_in_range(data_kib(helper), before, before + 1024 + 256);
}
