/*
 * A write that fails raises SIGPIPE or SIGXFSZ. Where a vault's write runs on the caller's thread,
 * that signal would end the program, so it is blocked during the write and then discarded.
 */
#pragma once

#include <signal.h>

struct pc_write_signals {
    sigset_t old_mask;
    sigset_t unwanted; /* SIGPIPE and SIGXFSZ, unless the program had one waiting */
};

void pc_write_signals_block(struct pc_write_signals *signals);
void pc_write_signals_discard(const struct pc_write_signals *signals);

/* A pipe that is full does not hang the program, and one with no reader does not end it. */
void pc_write_to_standard_error(const char *line);
