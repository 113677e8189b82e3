/* Accesses give the right value wherever a program may make one. */
#include "forms.h"
#include "support/fixture.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>

TEST(values_that_look_like_an_errno_come_back)
{
    static const int64_t values[] = {0, 1, -1, -EPERM, -4095, -4096, INT64_MIN, INT64_MAX};

    for (size_t i = 0; i < COUNT(values); i++)
        assert_int_equal(round_trip(values[i], 8, WHOLE), values[i]);
}

TEST(a_range_keeps_its_bytes_where_they_lie)
{
    assert_int_equal(round_trip(0x1122334455667788, 8, LOW_HALF), 0x55667788);
    assert_int_equal(round_trip(0x1122334455667788, 8, FORM(3, 7, 4)), 0x1122334400000000);
}

TEST(each_key_and_each_address_gives_another_word)
{
    uint64_t words[14];

    for (unsigned i = 0; i < COUNT(words); i++) {
        words[i] = privcall_detail_seal(5, 8 * (i / 7), FORM(1 + i % 7, 7, 0));
        for (unsigned earlier = 0; earlier < i; earlier++)
            assert_int_not_equal(words[i], words[earlier]);
    }
}

TEST(an_access_keeps_errno_the_last_error_and_the_signal_mask)
{
    sigset_t before = {0};
    sigset_t after = {0};

    assert_fails(EINVAL, privcall_lock(NULL));
    sigaddset(&before, SIGUSR1);
    require(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
    for (int code = 1; code < 40; code++) {
        errno = code;
        round_trip(-1, 8, WHOLE);
        assert_int_equal(errno, code);
        sleep_ms(code % 2);
    }
    assert_error_mentions("privcall_lock");
    require(sigprocmask(SIG_SETMASK, NULL, &after) == 0);
    assert_memory_equal(&before, &after, sizeof after);
}

static void *make_round_trips(__attribute__((unused)) void *unused)
{
    for (uint64_t i = 0; i < 500; i++)
        require(round_trip(i ^ pthread_self(), i, WHOLE) == (i ^ pthread_self()));
    return NULL;
}

TEST(threads_access_side_by_side)
{
    run_threads(8, make_round_trips);
}

TEST(an_access_fits_the_smallest_thread_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;

    require(pthread_attr_init(&attributes) == 0);
    require(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    require(pthread_create(&thread, &attributes, make_round_trips, NULL) == 0);
    join_thread(thread);
}

TEST(children_keep_the_keys_while_other_threads_are_busy)
{
    uint64_t word = privcall_detail_seal(1000, 8, LOW_HALF);
    pthread_t thread = start_thread(make_round_trips, NULL);

    IN_CHILD () {
        IN_CHILD () {
            assert_int_equal(privcall_detail_unseal(word, 8, LOW_HALF, "word"), 1000);
        }
    }
    join_thread(thread);
}

TEST(a_child_forked_before_the_first_access_shares_the_keys)
{
    uint64_t *word = shared_memory(sizeof *word);

    IN_CHILD () {
        *word = privcall_detail_seal(1000, 8, LOW_HALF);
    }
    assert_int_equal(privcall_detail_unseal(*word, 8, LOW_HALF, "word"), 1000);
}

static atomic_int handled;

static void access_in_handler(int signal)
{
    require(round_trip(signal, 8, LOW_HALF) == (uint64_t)signal);
    handled++;
}

static void start_signals(void (*handler)(int))
{
    require(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
    require(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
}

static void stop_signals(void)
{
    require(signal(SIGALRM, SIG_IGN) != SIG_ERR);
}

TEST(a_signal_handler_may_access_while_its_thread_accesses_or_forks, SLOW)
{
    start_signals(access_in_handler);
    while (handled < 100)
        make_round_trips(NULL);
    for (int i = 0; i < 10; i++) {
        IN_CHILD () {
            assert_int_equal(round_trip(i, 8, WHOLE), i);
        }
    }
    stop_signals();
}

static sigjmp_buf way_out;

static void jump_out(int signal)
{
    handled++;
    siglongjmp(way_out, signal);
}

TEST(a_handler_may_jump_out_more_often_than_there_are_lanes, SLOW)
{
    if (sigsetjmp(way_out, 1) == 0)
        start_signals(jump_out);
    while (handled < 300)
        make_round_trips(NULL);
    stop_signals();
    IN_CHILD () {
        assert_int_equal(round_trip(1, 8, WHOLE), 1);
    }
}

TEST(the_program_may_have_a_vault_of_its_own)
{
    uint64_t word = privcall_detail_seal(1000, 8, LOW_HALF);

    open_probe();
    assert_alive();
    IN_CHILD () {
        assert_alive();
        assert_int_equal(privcall_detail_unseal(word, 8, LOW_HALF, "word"), 1000);
    }
    close_vault();
    assert_int_equal(privcall_detail_unseal(word, 8, LOW_HALF, "word"), 1000);
}
