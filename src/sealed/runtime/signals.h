/* Signals are held during an access, yet must be able to end a program whose vault has stopped. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct pc_sealed_hold {
    sigset_t before;
    bool is_access;
    unsigned periods_waited; /* since a signal has asked the program to end */
    struct pc_sealed_hold *outer;
};

void pc_sealed_hold_signals(struct pc_sealed_hold *hold, bool is_access);
void pc_sealed_release_signals(const struct pc_sealed_hold *hold);

/* For pc_watch_waits(). */
bool pc_sealed_keeps_waiting(void);

/* The signal for which the vault was given up, or 0. */
int pc_sealed_ending_signal(void);
