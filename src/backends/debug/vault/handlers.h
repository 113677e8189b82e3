/*
 * The vault's atexit and pthread_atfork handlers. libc would run them with the program's: at exit
 * and not at close, and before fork has waited for calls in flight.
 */
#pragma once

enum pc_moment {
    PC_AT_CLOSE,
    PC_BEFORE_FORK,
    PC_AFTER_FORK_IN_PARENT,
    PC_AFTER_FORK_IN_CHILD,
    PC_MOMENT_COUNT,
};

void pc_run_handlers(enum pc_moment moment);
