/* Entering the machine: when it is refused, and what it may be combined with. */
#include "other.h"
#include "ring0.h"

#include <asm/ldt.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/syscall.h>

static void assert_refused(const char *backend, int code, const char *words)
{
    const struct privcall_options options = {.size = sizeof options, .backends = backend};
    struct privcall_region *region;

    assert_int_equal(privcall_region_create(&region, 1, PRIVCALL_REGION_SECRET, &options), -code);
    assert_non_null(strstr(privcall_error(), words));
}

static void *report_ring(void *barrier)
{
    pthread_barrier_wait(barrier);
    return (void *)(long)ring();
}

TEST(a_failed_entry_leaves_every_thread_running_and_can_be_tried_again)
{
    pthread_barrier_t barrier;
    pthread_t threads[8];
    struct rlimit files;
    void *their_ring;

    require(pthread_barrier_init(&barrier, NULL, COUNT(threads) + 1) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_create(&threads[i], NULL, report_ring, &barrier) == 0);
    closefrom(3);
    require(getrlimit(RLIMIT_NOFILE, &files) == 0);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){COUNT(threads), files.rlim_max}) == 0);
    assert_refused("smap", EMFILE, "a file descriptor for each");
    assert_int_equal(ring(), 3);
    assert_int_equal(dup(STDERR_FILENO), 3);

    require(setrlimit(RLIMIT_NOFILE, &files) == 0);
    make(PRIVCALL_REGION_SECRET);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < COUNT(threads); i++)
        require(pthread_join(threads[i], &their_ring) == 0 && their_ring == NULL);
}

TEST(protection_keys_and_smap_refuse_each_other)
{
    IN_CHILD () {
        require(pkey_alloc(0, 0) > 0);
        assert_refused("smap", EBUSY, "protection keys");
    }
    make(PRIVCALL_REGION_SECRET);
    assert_refused("pkey", ENOTSUP, "protection keys");
    assert_errno(ENOSYS, pkey_alloc(0, 0));
}

TEST(a_process_with_segments_of_its_own_is_refused)
{
    const struct user_desc segment = {.limit = 1, .seg_32bit = 1};

    require(syscall(SYS_modify_ldt, 1, &segment, sizeof segment) == 0);
    assert_refused("smap", EBUSY, "segments of its own");
}

static void *use_own_rseq_area(void *barrier)
{
    static _Thread_local struct rseq area;
    const size_t size = sizeof area;

    require(syscall(SYS_rseq, (char *)__builtin_thread_pointer() + __rseq_offset, size,
                    RSEQ_FLAG_UNREGISTER, RSEQ_SIG) == 0);
    require(syscall(SYS_rseq, &area, size, 0, RSEQ_SIG) == 0);
    if (barrier != NULL) {
        pthread_barrier_wait(barrier);
        pthread_barrier_wait(barrier);
    }
    return NULL;
}

TEST(a_thread_with_an_rseq_area_of_its_own_is_refused)
{
    pthread_barrier_t barrier;
    pthread_t thread;

    IN_CHILD () {
        use_own_rseq_area(NULL);
        assert_refused("smap", EBUSY, "rseq");
    }
    require(pthread_barrier_init(&barrier, NULL, 2) == 0);
    require(pthread_create(&thread, NULL, use_own_rseq_area, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    assert_refused("smap", EBUSY, "rseq");
    pthread_barrier_wait(&barrier);
    require(pthread_join(thread, NULL) == 0);
    make(PRIVCALL_REGION_SECRET);
}

static void *check_cpu_is_unknown(void *unused)
{
    assert_int_equal(
        (int)((struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset))->cpu_id, -1);
    return unused;
}

/* pthread_create has the new thread register an area if it sees a CPU's number in its own. */
TEST(a_thread_that_was_starting_during_the_entry_does_not_abort)
{
    make(PRIVCALL_REGION_SECRET);
    ((volatile struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset))->cpu_id = 0;
    run_in_thread(check_cpu_is_unknown, NULL);
}

static void *enter_after(void *main_thread)
{
    require(pthread_join((pthread_t)main_thread, NULL) == 0);
    make(PRIVCALL_REGION_SECRET);
    _exit(ring() == 0 ? PASSED : 1);
}

TEST(the_main_thread_may_have_ended)
{
    pthread_t thread;

    IN_CHILD () {
        require(pthread_create(&thread, NULL, enter_after, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    }
}

TEST(under_a_low_limit_on_files_the_monitor_leaves_the_first_ones_free)
{
    closefrom(3);
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    make(PRIVCALL_REGION_SECRET);
    for (int file = 3; file < 48; file++)
        assert_int_equal(dup2(STDERR_FILENO, file), file);
}

/* Which of the two depends on whether this KVM needs a thread of its own. */
TEST(at_the_limit_on_threads_create_either_works_or_fails_cleanly)
{
    struct privcall_region *region;

    require(setuid(54321) == 0 && setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}) == 0);
    const int err = privcall_region_create(&region, 1, PRIVCALL_REGION_READABLE, NULL);
    assert_int_equal(ring(), err == 0 ? 0 : 3);
    assert_true(err == 0 || strstr(privcall_error(), "ulimit -u") != NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static int unshare_files(bool by_close_range)
{
    return by_close_range ? close_range(100, 100, CLOSE_RANGE_UNSHARE) : unshare(CLONE_FILES);
}

static void *start_thread_with_own_files(void *by_close_range)
{
    pthread_t thread;

    require(unshare_files(by_close_range != NULL) == 0);
    assert_int_equal(pthread_create(&thread, NULL, do_nothing, NULL), EAGAIN);
    return NULL;
}

/* The others would later use that thread's virtual CPU, by a descriptor that they lack. */
TEST(a_thread_that_parts_its_files_from_the_others_can_start_no_thread)
{
    make(PRIVCALL_REGION_SECRET);
    require(unshare_files(false) == 0 &&
            unshare_files(true) == 0); /* alone, so it parts from none */
    run_in_thread(start_thread_with_own_files, (void *)false);
    run_in_thread(start_thread_with_own_files, (void *)true);
}

static struct privcall_vault *open_vault(void)
{
    const struct privcall_options options = {.size = sizeof options, .backends = "process"};
    struct privcall_vault *vault;

    require(privcall_open(&vault, &other_image, &options) == 0);
    return vault;
}

TEST(a_process_vault_works_whether_it_opens_before_or_after)
{
    struct privcall_vault *vaults[2] = {open_vault()};
    int64_t answer;

    make(PRIVCALL_REGION_SECRET);
    vaults[1] = open_vault();
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(other_answer(vaults[i], &answer), 0);
        assert_int_equal(answer, 43);
        privcall_close(vaults[i]);
    }
}

TEST(the_default_is_mprotect_inside_the_machine_which_has_no_keys)
{
    make(PRIVCALL_REGION_SECRET);
    require(unsetenv("PRIVCALL_REGION_BACKEND") == 0);
    assert_string_equal(privcall_region_backend(make(PRIVCALL_REGION_SECRET).region), "mprotect");
}
