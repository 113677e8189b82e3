/* Answers the system calls that the helper's filter traps. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* In the handler of SIGSYS. Gives false, and changes nothing, unless the filter refused a call. */
bool pc_trap_answer(const siginfo_t *info, ucontext_t *context);
