/* Puts the guard in place, in the order that keeps the running program whole at each step. */
#include "backends/pkey/host/guard.h"

#include "backends/pkey/host/code.h"
#include "host/call.h"
#include "regions/protection_keys.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/random.h>

uintptr_t pc_arena_start;
_Thread_local uint32_t pc_pkey_lane;

long pc_guard_ask(enum pc_service service, long a, long b, long c, long d, long e)
{
    long (*gate)(long, long, long, long, long, long) =
        pc_pointer_to(pc_arena_start + pc_guard_header()->service);

    uint64_t mask = pc_block_signals();
    long result = gate(service, a, b, c, d, e);
    pc_set_signal_mask(mask);
    return result;
}

/* A failure up to here leaves the program as it behaved before. */
static int prepare(uint64_t cookie)
{
    struct pc_guard_config config = {
        .invoke = (void (*)(void))pc_invoke,
        .finish = (void (*)(void))pc_pkey_finish,
        .wake = (void (*)(void))pc_pkey_wake,
        .signal = pc_signals_deliver,
        .retry = (void (*)(void))pc_pkey_retry,
        .frames_ignore_keys = pc_frames_ignore_keys(),
        .is_sandboxed = prctl(PR_GET_SECCOMP) != 0,
    };

    int err = pc_check_process();
    if (err == 0)
        err = pc_hooks_find(&config.restorer);
    if (err == 0)
        err = pc_first_code_check();
    if (err == 0)
        err = pc_signals_check(config.restorer);
    if (err == 0)
        err = pc_pkeys_take_vault_keys();
    if (err == 0)
        err = pc_signals_prepare();
    if (err == 0)
        err = pc_first_code_clean();
    return err != 0 ? err : pc_arena_create(&config, cookie, &pc_arena_start);
}

static int enforce(uint64_t cookie)
{
    int err = pc_signals_take_over();

    if (err == 0)
        err = pc_hooks_plant();
    /* Again, for a handler that another thread has set in between. */
    if (err == 0)
        err = pc_signals_take_over();
    /* This gives /proc/self/mem to root, and shuts out tracers and core dumps. */
    if (err == 0 && prctl(PR_SET_DUMPABLE, 0) != 0)
        err = pc_fail_errno(errno, "cannot make the process undumpable");
    if (err == 0)
        err = pc_first_code_filter(cookie);
    return err != 0 ? err : pc_threads_admit_all();
}

static int install(void)
{
    uint64_t cookie;

    if (getrandom(&cookie, sizeof cookie, 0) != sizeof cookie)
        return pc_fail_errno(errno, "cannot get random bytes");
    cookie = pc_page_down(cookie) | PC_PAGE;

    int err = prepare(cookie);
    return err != 0 ? err : enforce(cookie);
}

int pc_guard_install(void)
{
    static int outcome;
    static char cause[PC_ERROR_SIZE];

    if (pc_arena_start == 0) {
        outcome = install();
        (void)snprintf(cause, sizeof cause, "%s", privcall_error());
    }
    return outcome == 0 ? 0 : pc_fail(-outcome, "pkey: %s", cause);
}
