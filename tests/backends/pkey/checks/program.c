/* What a daemon goes on doing under the guard, and what keeps the guard from starting. */
#include "keyed_fixture.h"

#include "support/proc.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/rseq.h>
#include <sys/stat.h>
#include <sys/syscall.h>

TEST(open_needs_consent_and_changes_nothing_without_it)
{
    require(backend_under_test() != NULL && unsetenv("PRIVCALL_ACCEPT") == 0);
    assert_fails(ENOTSUP, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("PRIVCALL_ACCEPT=code-gaps");
    assert_int_equal(prctl(PR_GET_DUMPABLE), 1);
    open_image(&keyed_image, OPTIONS(.flags = PRIVCALL_ACCEPT_CODE_GAPS));
    assert_int_equal(prctl(PR_GET_DUMPABLE), 0);
}

TEST(a_descriptor_for_the_programs_own_memory_is_refused)
{
    int memory = open("/proc/self/mem", O_RDONLY);

    require(memory >= 0);
    assert_fails(ENOTSUP, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("/mem");
    require(close(memory) == 0);
    open_keyed();
}

TEST(a_daemon_may_detach_set_limits_and_close_every_descriptor)
{
    open_probe();
    IN_CHILD () {
        require(setsid() > 0 && chdir("/") == 0 && close_range(3, ~0U, 0) == 0);
        umask(077);
        require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
        assert_fully_working();
    }
}

static atomic_bool has_guard;

static bool has_rseq(void)
{
    const volatile struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);

    return (int32_t)area->cpu_id >= 0;
}

static bool has_robust_list(void)
{
    void *head;

    require(syscall(SYS_get_robust_list, 0, &head, &(size_t){0}) == 0);
    return head != NULL;
}

static void *wait_for_guard(void *is_early)
{
    assert_int_equal(has_rseq(), is_early != NULL);
    assert_int_equal(has_robust_list(), is_early != NULL);
    if (is_early != NULL)
        *(atomic_bool *)is_early = true;
    assert_eventually(has_guard);
    require(!has_rseq() && !has_robust_list() && sched_getcpu() >= 0);
    assert_alive();
    return NULL;
}

TEST(no_thread_keeps_a_restartable_sequence_or_a_robust_list_whenever_it_started)
{
    atomic_bool has_started = false;
    pthread_t early = start_thread(wait_for_guard, &has_started);

    assert_eventually(atomic_load(&has_started));
    open_probe();
    has_guard = true;
    require(!has_rseq() && !has_robust_list());
    IN_CHILD ()
        require(!has_rseq() && !has_robust_list());
    pthread_t late = start_thread(wait_for_guard, NULL);
    /* glibc signals every thread for this. */
    require(setgid(getgid()) == 0);
    join_thread(early);
    join_thread(late);
}

static long clone_with_word(long flags, int64_t word)
{
    long child = syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, word, NULL);

    if (child == 0)
        _exit(0);
    return child < 0 ? -errno : wait_status((pid_t)child);
}

TEST(no_task_can_have_the_kernel_clear_a_word_of_the_vault_at_its_end)
{
    int own_word;

    open_probe();
    assert_int_equal(clone_with_word(CLONE_CHILD_CLEARTID, (intptr_t)&own_word), 0);
    assert_int_equal(clone_with_word(0, ASK(address_of_stack)), 0);
    assert_int_equal(clone_with_word(CLONE_CHILD_CLEARTID, ASK(address_of_stack)), -EPERM);
    assert_errno(ENOSYS, syscall(SYS_clone3, NULL, 0));
}

/* As tcmalloc does where libc leaves it the place. */
TEST(a_restartable_sequence_of_another_library_is_refused)
{
    static struct rseq area;
    char program[1024] = "";
    pid_t child;

    if (__rseq_size != 0) {
        require(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
        require(setenv("GLIBC_TUNABLES", "glibc.pthread.rseq=0", 1) == 0);
        IN_BACKGROUND (child)
            require(execl(program, program, "a_restartable_sequence_of_another*", NULL) == 0);
        assert_int_equal(wait_status(child), 0);
        return;
    }
    IN_CHILD ()
        open_keyed();
    require(syscall(SYS_rseq, &area, sizeof area, 0, 0) == 0);
    assert_fails(ENOTSUP, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("restartable sequences");
}

static void note_nothing(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

/* The child installs handlers, loads libraries and even a guard of its own. */
TEST(a_program_that_is_run_is_not_bound_and_leaves_the_handlers_alone)
{
    static const char command[] =
        "trap 'exit 3' USR1; \"$PROGRAM\" 'dlopen_works*' && kill -USR1 $$";
    char program[1024] = "";
    struct sigaction now;

    require(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    require(setenv("PROGRAM", program, 1) == 0);
    open_keyed();
    handle(SIGUSR2, note_nothing, 0);
    assert_int_equal(system(command), 3 << 8); /* NOLINT(cert-env33-c): system() is under test */
    require(sigaction(SIGUSR2, NULL, &now) == 0 && now.sa_sigaction == note_nothing);
    require(raise(SIGUSR2) == 0);
}

TEST(a_vault_on_process_works_beside_one_on_pkey)
{
    struct privcall_vault *beside;
    int64_t value;

    open_keyed();
    assert_ok(privcall_open(&beside, &probe_image, OPTIONS(.backends = "process")));
    IN_CHILD () {
        assert_ok(probe_give(beside, &value, 5));
        assert_int_equal(value, 5);
        assert_ok(keyed_nothing(vault, NULL));
    }
    privcall_close(beside);
}

static void assert_is_locked(uintptr_t address)
{
    const struct mapping *mapping = mappings_of(getpid());

    while (mapping->size != 0 && address - (uintptr_t)mapping->start >= mapping->size)
        mapping++;
    require(mapping->is_locked);
}

static void assert_all_places_are_locked(void)
{
    for (int place = 0; place < PLACE_COUNT; place++)
        assert_is_locked((uintptr_t)ASK(address_of, place));
}

TEST(every_page_that_can_hold_a_secret_is_locked_in_each_copy)
{
    open_probe();
    ASK(load_secret, file_of_pattern(32), EVERYWHERE);
    assert_all_places_are_locked();
    IN_CHILD ()
        assert_all_places_are_locked();
}

TEST(a_vault_that_cannot_be_locked_opens_only_where_it_cannot_reach_swap)
{
    bool has_swap = strchr(proc_text(getpid(), "../swaps"), '/') != NULL;

    require(setenv("PRIVCALL_ACCEPT", "code-gaps", 1) == 0);
    require(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 * KIB, 64 * KIB}) == 0);
    if (has_swap) {
        assert_fails(ENOMEM, privcall_open(&vault, &probe_image, NULL));
        assert_error_mentions("64 KiB");
    }
    open_probe_with(OPTIONS(.flags = has_swap ? PRIVCALL_ACCEPT_SWAP : 0));
    assert_fully_working();
}
