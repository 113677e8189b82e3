/* Numbers that the probe vault's routines take. */
#pragma once

enum probe_counter {
    HOLDS_STARTED,
    HOLDS_FINISHED,
    SETUPS_DISTURBED,
    FORKS_PREPARED,
    FORKS_AS_PARENT,
    FORKS_AS_CHILD,
    COUNTER_COUNT,
};

enum probe_crash {
    BY_SEGV,
    BY_ABORT,
    BY_EXIT,
    BY_THREAD_EXIT,
    BY_STACK_OVERFLOW,
    BY_BAD_INSTRUCTION,
    BY_DIVISION
};

enum probe_attempt {
    TO_OPEN,
    TO_FOPEN,
    TO_CREATE,
    TO_SOCKET,
    TO_FORK,
    TO_START_THREAD,
    TO_START_C11_THREAD,
    TO_DAEMONISE,
    TO_EXEC,
    TO_ABORT
};

#define WAYS_TO_OPEN 8

enum probe_stream {
    BY_FOPEN,
    BY_FOPEN64,
    BY_FDOPEN,
    WITH_OWN_BUFFER,
    WAYS_TO_STREAM
};

enum probe_place {
    IN_DATA,
    IN_HEAP,
    IN_LARGE_BLOCK,
    IN_STACK,
    IN_TLS,
    IN_SHARED,
    PLACE_COUNT
};

#define EVERYWHERE ((1U << PLACE_COUNT) - 1)
