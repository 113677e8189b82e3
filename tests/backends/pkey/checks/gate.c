/* The fast path through the gate, and a vault's own memory. */
#include "keyed_fixture.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <xmmintrin.h>

static struct user_regs_struct step(pid_t child)
{
    struct user_regs_struct registers;
    int status;

    require(ptrace(PTRACE_SINGLESTEP, child, 0, 0) == 0 && waitpid(child, &status, 0) == child);
    require(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    require(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
    return registers;
}

/* A tracer that was there before the guard stays. The vault's system calls are signals to it. */
static void run_to_stop(pid_t child)
{
    int status;

    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) != SIGSTOP)
        require(ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status)) == 0);
    require(WIFSTOPPED(status));
}

static pid_t start_traced_caller(void)
{
    int64_t result;
    pid_t child;

    IN_BACKGROUND (child) {
        require(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        open_keyed();
        assert_ok(keyed_nothing(vault, &result));
        require(raise(SIGSTOP) == 0 && getppid() > 0);
        assert_ok(keyed_nothing(vault, &result));
        require(raise(SIGSTOP) == 0);
    }
    run_to_stop(child);
    return child;
}

/* Only a system call changes orig_rax from what a trap leaves there. */
TEST(an_empty_call_is_at_most_80_instructions_and_no_system_call)
{
    pid_t child = start_traced_caller();
    struct user_regs_struct registers;
    size_t count = 0, system_calls = 0;

    do {
        registers = step(child);
        system_calls += (long)registers.orig_rax != -1;
    } while (registers.rip != (uintptr_t)keyed_nothing);
    require(system_calls > 0); /* getppid is the control */

    unsigned long long stack = registers.rsp;
    for (system_calls = 0; registers.rsp != stack + sizeof stack; count++) {
        registers = step(child);
        system_calls += (long)registers.orig_rax != -1;
    }
    printf("%zu instructions\n", count);
    assert_int_equal(registers.rax, 0);
    assert_int_equal(system_calls, 0);
    assert_in_range(count, 40, 80);
}

TEST(routines_without_arguments_keep_the_rules_before_and_after_the_lock)
{
    int64_t result = 0;

    open_image(&keyed_image, NULL);
    for (int round = 0; round < 2; round++) {
        assert_ok(keyed_set_up(vault, &result));
        assert_int_equal(result, 5);
        assert_fails(EPERM, keyed_fail(vault, &result));
        assert_error_mentions("keyed_fail: the routine failed");
    }
    assert_ok(privcall_lock(vault));
    assert_fails(EPERM, keyed_set_up(vault, &result));
    assert_error_mentions("after privcall_lock");
    assert_fails(EPERM, keyed_fail(vault, &result));
    assert_int_equal(result, 0);
    assert_ok(keyed_nothing(vault, NULL));
}

TEST(a_call_keeps_the_callers_rounding_and_rights_to_its_own_keys)
{
    int open_key = pkey_alloc(0, 0), closed_key = pkey_alloc(0, PKEY_DISABLE_WRITE);

    require(open_key > 0 && closed_key > 0);
    open_keyed();
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    for (int round = 0; round < 2; round++) {
        assert_ok(keyed_nothing(vault, NULL));
        assert_int_equal(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
        assert_int_equal(pkey_get(open_key), 0);
        assert_int_equal(pkey_get(closed_key), PKEY_DISABLE_WRITE);
    }
    require(pkey_set(closed_key, 0) == 0 && pkey_get(closed_key) == 0);
    require(pkey_set(15, 0) == 0 && (pkey_get(15) & PKEY_DISABLE_ACCESS) != 0);
}

TEST(a_copy_has_the_vaults_own_mappings_with_their_protections)
{
    int64_t value;

    open_keyed();
    assert_ok(keyed_map_three_pages(vault, NULL));
    IN_CHILD () {
        assert_ok(keyed_write_page(vault, &value, 2));
        assert_int_equal(value, 8);
        assert_ok(keyed_open_page(vault, &value, 0));
        assert_int_equal(value, 7);
        assert_fails(EOWNERDEAD, keyed_write_page(vault, NULL, 1));
        assert_error_mentions("SIGSEGV");
    }
    assert_fails(EOWNERDEAD, keyed_write_page(vault, NULL, 0));
}
