#pragma once

#include "backends/pkey/layout.h"
#include "support/fixture.h"

#include "keyed.h"

#include <signal.h>

static inline void open_keyed(void)
{
    open_image(&keyed_image, NULL);
    assert_ok(privcall_lock(vault));
}

static inline char *find_arena(void)
{
    int64_t block;

    assert_ok(keyed_allocate(vault, &block, 1));
    return pc_pointer_to((uintptr_t)(block - block % PC_ARENA_ALIGNMENT));
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

    require(sigaction(number, &action, NULL) == 0);
}
