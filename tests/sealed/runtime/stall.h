/* A child that waits for its vault, which has been stopped. */
#pragma once

#include <signal.h>

struct stall {
    pid_t program;
    pid_t vault;
};

/* The child gives the signal that action, and runs `body`. This returns once it waits there. */
struct stall start_stall(int number, sighandler_t action, void (*body)(void));

/* Gives the child's wait status. Neither it nor its vault may be left. */
int finish_stall(struct stall stall);
