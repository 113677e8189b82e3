/* Programs that go round libc, as the runtimes of some languages do. */
#include "keyed_fixture.h"

#include "backends/pkey/layout.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>

#define SA_RESTORER 0x04000000

static void do_nothing(void)
{
}

TEST(a_handler_that_was_set_without_libc_is_refused_and_nothing_changes)
{
    struct pc_action action = {(uintptr_t)do_nothing, SA_RESTORER, (uintptr_t)do_nothing, 0};

    require(syscall(SYS_rt_sigaction, SIGURG, &action, NULL, sizeof action.mask) == 0);
    assert_fails(ENOTSUP, privcall_open(&vault, &keyed_image, NULL));
    assert_error_mentions("signal 23 was set without libc");
    assert_int_equal(prctl(PR_GET_DUMPABLE), 1);
    require(signal(SIGURG, SIG_DFL) != SIG_ERR);
    open_keyed();
}

static atomic_bool has_guard, has_answered;

/* The system call returns only once a pending signal is handled. */
static int run_without_libc(void *unused)
{
    (void)unused;
    while (!has_guard)
        PC_SYSCALL(SYS_sched_yield);
    PC_SYSCALL(SYS_sched_yield);
    has_answered = true;
    return 0;
}

TEST(a_thread_that_libc_has_not_started_keeps_its_memory)
{
    static _Alignas(16) char stack[64 * KIB];
    static const uintptr_t blank[4 * KIB];
    static uintptr_t own[4 * KIB];
    uintptr_t *thread_pointer = own + sizeof own / sizeof *own - 64;
    const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

    *thread_pointer = (uintptr_t)thread_pointer;
    require(clone(run_without_libc, stack + sizeof stack, flags | CLONE_SETTLS, NULL, NULL,
                  thread_pointer) > 0);
    open_keyed();
    has_guard = true;
    assert_eventually(has_answered);
    *thread_pointer = 0;
    require(memcmp(own, blank, sizeof own) == 0);
}
